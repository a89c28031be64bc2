#include "frameworks/vllm/flags.h"

#include "frameworks/vllm/budget.h"
#include "measure/thresholds.h"

#include <string.h>

struct remedy with_flag(struct remedy remedy, const char *flag, const char *value) {
    remedy.setting =
        (struct library_setting){flag, value, .typed = value ? phrase("%s %s", flag, value) : flag};
    return remedy;
}

static struct remedy with_count(struct remedy remedy, const char *flag, uint64_t count) {
    remedy.number = (double)count;
    return with_flag(remedy, flag, phrase("%" PRIu64, count));
}

const char *phrase_flag(const struct remedy *remedy) {
    g_autofree char *keyword =
        g_strdelimit(g_strdup(remedy->setting.name + strlen("--")), "-", '_');
    return phrase("%s (in LLM(), %s=%s)", remedy->setting.typed, keyword,
                  remedy->setting.value ?: "True");
}

void advise_flag(struct finding *finding, struct remedy remedy, const char *why) {
    const struct remedy *last =
        finding->remedies->len
            ? &g_array_index(finding->remedies, struct remedy, finding->remedies->len - 1)
            : NULL;
    finding->plan.has_no_dry_run = true;
    bool is_other_choice = last && !(last->is_in_plan && remedy.is_in_plan);
    advise(finding, remedy, "%s %s%s%s.", is_other_choice ? "Or pass" : "Pass",
           phrase_flag(&remedy), why ? ": " : "", why ?: "");
}

static void plan_flag(struct finding *finding, struct remedy remedy, const char *why) {
    remedy.is_in_plan = true;
    advise_flag(finding, remedy, why);
}

struct remedy utilization_remedy(double utilization) {
    return with_flag(REMEDY(MEMORY_FRACTION, .number = utilization), "--gpu-memory-utilization",
                     phrase("%.2f", utilization));
}

struct remedy length_remedy(uint64_t tokens) {
    return with_count(REMEDY(SHORTER_CONTEXT), "--max-model-len", tokens);
}

struct remedy eager_remedy(void) {
    return with_flag(REMEDY(NO_GRAPHS), "--enforce-eager", NULL);
}

bool advise_fitting(const struct server *server, uint64_t weights, struct finding *finding) {
    const struct settings *now = &server->settings;
    struct settings next;
    if (!find_fitting_settings(server, weights, &next))
        return false;
    guint before = finding->remedies->len;
    if (next.offloaded != now->offloaded)
        plan_flag(finding,
                  with_count(REMEDY(OFFLOAD), "--cpu-offload-gb", (next.offloaded + GIB - 1) / GIB),
                  "every step gets slower");
    if (next.max_num_batched_tokens != now->max_num_batched_tokens)
        plan_flag(
            finding,
            with_count(REMEDY(LENGTH), "--max-num-batched-tokens", next.max_num_batched_tokens),
            NULL);
    if (next.max_num_seqs != now->max_num_seqs)
        plan_flag(finding, with_count(REMEDY(BATCH), "--max-num-seqs", next.max_num_seqs), NULL);
    if (next.utilization != now->utilization)
        plan_flag(finding, utilization_remedy(next.utilization), NULL);
    if (next.is_eager != now->is_eager)
        plan_flag(finding, eager_remedy(), NULL);
    if (next.max_model_len != now->max_model_len)
        plan_flag(finding, length_remedy(next.max_model_len), NULL);
    return finding->remedies->len > before;
}

struct smaller_cache cache_smaller_by(const struct server *server, uint64_t cache, uint64_t bytes) {
    struct smaller_cache smaller = {.frees = bytes};
    if (!server->fixed_cache_bytes && !server->fixed_cache_blocks) {
        /* Without its settings, this is the least that the budget can have been. */
        uint64_t budget = server->has_settings
                              ? budget_for(server, server->settings.utilization, server->peak)
                              : server->weights + cache;
        smaller.utilization = utilization_within(server, bytes_less(budget, bytes));
        smaller.frees = budget - (uint64_t)(smaller.utilization * (double)server->capacity);
    }
    smaller.left = bytes_less(cache, smaller.frees);
    uint64_t least = MIN(server->settings.max_model_len, LEAST_CONTEXT);
    bool is_of_use = smaller.left && length_within(server, smaller.left) >= least;
    return is_of_use ? smaller : (struct smaller_cache){0};
}

static struct remedy sizing_remedy(const struct server *server, struct smaller_cache smaller) {
    double share = (double)smaller.left / (double)(smaller.left + smaller.frees);
    struct remedy less = REMEDY(USE_LESS, .number = (double)smaller.frees);
    if (server->fixed_cache_blocks)
        return with_flag(
            less, "--num-gpu-blocks-override",
            phrase("%" PRIu64, (uint64_t)((double)server->fixed_cache_blocks * share)));
    if (server->fixed_cache_bytes)
        return with_flag(less, "--kv-cache-memory-bytes", phrase("%llu", smaller.left / MIB * MIB));
    return utilization_remedy(smaller.utilization);
}

void advise_smaller_cache(const struct server *server, struct smaller_cache smaller,
                          struct finding *finding) {
    struct remedy remedy = sizing_remedy(server, smaller);
    uint64_t length = length_within(server, smaller.left);
    remedy.frees = smaller.frees;
    remedy.is_in_plan = length < server->settings.max_model_len;
    advise_flag(finding, remedy,
                phrase("the cache gets about %s less", phrase_estimate(smaller.frees)));
    if (remedy.is_in_plan)
        plan_flag(finding, length_remedy(length), "it then holds no more");
}

const char *phrase_cache_setting(const struct server *server) {
    if (server->fixed_cache_blocks)
        return phrase("--num-gpu-blocks-override %" PRIu64, server->fixed_cache_blocks);
    if (server->fixed_cache_bytes)
        return phrase("--kv-cache-memory-bytes %" PRIu64, server->fixed_cache_bytes);
    return phrase("--gpu-memory-utilization %g", server->settings.utilization);
}

void describe_others(const struct server *server, struct finding *finding) {
    if (server->device && is_share(server->others, server->capacity, STRANGERS_NOTABLE_SHARE))
        add_evidence(finding, "Other processes held %s of the card.", phrase_bytes(server->others));
}
