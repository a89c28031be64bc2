#include "record/feeds/ggml/context_options.h"

#include <string.h>

enum { UNSPECIFIED = -1, F16 = 1, SEARCHED_WORDS = 48 };

/* The index of the last word of the run, or 0. */
#define END_OF_RUN(defaults, ...)                                                                  \
    end_of_run(defaults, (const int32_t[]){__VA_ARGS__}, sizeof(int32_t[]){__VA_ARGS__})

static size_t end_of_run(const struct context_params *defaults, const int32_t *run, size_t size) {
    for (size_t start = 0; start < SEARCHED_WORDS; start++)
        if (memcmp(defaults->words + start, run, size) == 0)
            return start + size / sizeof *run - 1;
    return 0;
}

struct context_options context_options_in(const struct context_params *params,
                                          const struct context_params *defaults) {
    const int32_t *words = params->words;
    if (END_OF_RUN(defaults, 512, 2048, 512, 1) != 3)
        return (struct context_options){0};
    struct context_options options = {.tokens = (uint32_t)words[0],
                                      .batch = (uint32_t)words[1],
                                      .microbatch = (uint32_t)words[2],
                                      .sequences = (uint32_t)words[3]};
    /* The types of RoPE scaling, pooling and attention, and then flash attention's if it has one.
     */
    size_t flash = END_OF_RUN(defaults, UNSPECIFIED, UNSPECIFIED, UNSPECIFIED, UNSPECIFIED, 0);
    if (flash)
        options.flash_attention = words[flash - 1] < 0 ? "auto" : words[flash - 1] ? "on" : "off";
    else
        options.has_flash_switch = END_OF_RUN(defaults, UNSPECIFIED, UNSPECIFIED, UNSPECIFIED, 0);
    /* A callback and its data, and then the types of the keys and values. */
    size_t values = END_OF_RUN(defaults, 0, 0, 0, 0, F16, F16);
    if (values) {
        options.has_cache_types = true;
        options.key_type = words[values - 1];
        options.value_type = words[values];
    }
    return options;
}
