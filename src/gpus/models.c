#include "gpus/models.h"

#include "base/numbers.h"
#include "base/phrase.h"

#include <glib.h>
#include <string.h>

#define MEASURED(mebibytes) (mebibytes) * MIB, true
/* A context is mostly the stacks of all the threads that the card can hold. The measured ones come
 * to about 3 MiB for each multiprocessor, or 4 where it holds 2048 threads, and 75 MiB besides. */
#define ESTIMATED(multiprocessors, each) ((multiprocessors) * (each) + 75) * MIB, false

/* docs/internals/fit.md says where the figures are from. */
/* clang-format off */
const struct gpu_model gpu_models[] = {
    {"4070",     "RTX 4070",         "NVIDIA GeForce RTX 4070",    11873 * MIB,  "8.9",  46,  ESTIMATED(46, 3),  " 4070 407012 ", false},
    {"3060",     "RTX 3060 12GB",    "NVIDIA GeForce RTX 3060",    11938 * MIB,  "8.6",  28,  ESTIMATED(28, 3),  " 3060 306012 ", false},
    {"t4",       "T4",               "Tesla T4",                   14909 * MIB,  "7.5",  40,  MEASURED(135),     " t4 t416 ", false},
    {"4060-ti",  "RTX 4060 Ti 16GB", "NVIDIA GeForce RTX 4060 Ti", 15948 * MIB,  "8.9",  34,  ESTIMATED(34, 3),  " 4060ti 4060ti16 ", false},
    {"4080",     "RTX 4080",         "NVIDIA GeForce RTX 4080",    16049 * MIB,  "8.9",  76,  ESTIMATED(76, 3),  " 4080 408016 ", false},
    {"v100-16",  "V100 16GB",        "Tesla V100-SXM2-16GB",       16160 * MIB,  "7.0",  80,  ESTIMATED(80, 4),  " v10016 ", false},
    {"l4",       "L4",               "NVIDIA L4",                  22518 * MIB,  "8.9",  58,  ESTIMATED(58, 3),  " l4 l424 ", false},
    {"a10g",     "A10G",             "NVIDIA A10G",                22587 * MIB,  "8.6",  80,  MEASURED(225),     " a10g a10g24 ", false},
    {"4090",     "RTX 4090",         "NVIDIA GeForce RTX 4090",    24081 * MIB,  "8.9",  128, MEASURED(492),     " 4090 409024 ", false},
    {"3090",     "RTX 3090",         "NVIDIA GeForce RTX 3090",    24268 * MIB,  "8.6",  82,  ESTIMATED(82, 3),  " 3090 309024 ", false},
    {"5090",     "RTX 5090",         "NVIDIA GeForce RTX 5090",    32117 * MIB,  "12.0", 170, MEASURED(594),     " 5090 509032 ", false},
    {"v100-32",  "V100 32GB",        "Tesla V100-SXM2-32GB",       32501 * MIB,  "7.0",  80,  ESTIMATED(80, 4),  " v10032 ", false},
    {"a100-40",  "A100 40GB",        "NVIDIA A100-SXM4-40GB",      40339 * MIB,  "8.0",  108, MEASURED(502),     " a10040 ", false},
    {"l40s",     "L40S",             "NVIDIA L40S",                45373 * MIB,  "8.9",  142, MEASURED(502),     " l40s l40s48 ", false},
    {"a6000",    "RTX A6000",        "NVIDIA RTX A6000",           48676 * MIB,  "8.6",  84,  ESTIMATED(84, 3),  " a6000 a600048 ", false},
    {"a100-80",  "A100 80GB",        "NVIDIA A100-SXM4-80GB",      81051 * MIB,  "8.0",  108, MEASURED(502),     " a10080 ", false},
    {"h100",     "H100 80GB",        "NVIDIA H100 80GB HBM3",      81079 * MIB,  "9.0",  132, 532 * MIB, false,  " h100 h10080 ", false},
    {"pro-6000", "RTX PRO 6000",     "NVIDIA RTX PRO 6000 Blackwell Workstation Edition",
                                                                   97249 * MIB,  "12.0", 188, ESTIMATED(188, 3), " pro6000 pro600096 pro6000maxq 6000pro ", false},
    {"h200",     "H200",             "NVIDIA H200",                143156 * MIB, "9.0",  132, MEASURED(532),     " h200 h200141 ", false},
    {"b200",     "B200",             "NVIDIA B200",                182630 * MIB, "10.0", 148, MEASURED(717),     " b200 b200180 b200192 ", false},
};
/* clang-format on */
const size_t gpu_model_count = G_N_ELEMENTS(gpu_models);

/* Leaves only what tells one card from another: "NVIDIA A100-SXM4-80GB" becomes a10080. */
static char *reduced(const char *typed) {
    static const char ignored[] = "nvidia|geforce|tesla|rtx|blackwell|workstation|server|edition|"
                                  "sxm([2-6](?![0-9]))?|pci.?e|hbm[23]e?|"
                                  "(?<=[0-9])(?<!a10) ?g(i?b)?(?![a-z])|[^a-z0-9.]";
    g_autofree char *valid = g_utf8_make_valid(typed, -1);
    g_autofree char *lower = g_ascii_strdown(valid, -1);
    g_autoptr(GRegex) regex = g_regex_new(ignored, 0, 0, NULL);
    return g_regex_replace_literal(regex, lower, -1, 0, "", 0, NULL);
}

const struct gpu_model *gpu_model_named(const char *typed) {
    g_autofree char *spelling = reduced(typed);
    for (size_t i = 0; i < gpu_model_count; i++)
        if (strstr(gpu_models[i].spellings, phrase(" %s ", spelling)))
            return &gpu_models[i];
    return NULL;
}

const char *gpu_models_like(const char *typed) {
    g_autofree char *start = reduced(typed);
    const char *keys = NULL;
    for (size_t i = 0; strlen(start) >= 3 && i < gpu_model_count; i++)
        if (strstr(gpu_models[i].spellings, phrase(" %s", start)))
            keys = keys ? phrase("%s or %s", keys, gpu_models[i].key) : gpu_models[i].key;
    return keys;
}

struct gpu_model gpu_model_of_size(uint64_t capacity) {
    return (struct gpu_model){.name = "card",
                              .driver_name = "Simulated GPU",
                              .capacity = capacity,
                              .capability = "8.6",
                              .multiprocessors = 80,
                              .context = 256 * MIB};
}
