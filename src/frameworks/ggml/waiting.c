#include "frameworks/ggml/waiting.h"

#include "frameworks/ggml/stacks.h"

/* Time for the warm-up, in which the scratch pool begins. */
enum { QUIET_US = 3 * G_USEC_PER_SEC };

static bool has_match(const char *pattern, const char *command) {
    return g_regex_match_simple(pattern, command, G_REGEX_RAW, 0);
}

/* A model is ready once its compute buffer has followed its weights. */
static bool are_models_ready(const struct process *process, unsigned expected) {
    unsigned ready = 0;
    bool is_loading = true;
    struct records records = records_of(process);
    for (struct trace_record record; records_next(&records, &record);) {
        if (record.type != RECORD_CALL || record.call.memory != MEMORY_DEVICE)
            continue;
        enum role role =
            purpose_in(catalog_native_stack(process->catalog, record.call.site.native_stack)).role;
        ready += is_loading && role == ROLE_COMPUTE_BUFFER;
        if (role == ROLE_PARAMETER || role == ROLE_COMPUTE_BUFFER)
            is_loading = role == ROLE_PARAMETER;
    }
    return !is_loading && ready >= expected;
}

bool llama_only_waits(const struct process *process) {
    const char *command = catalog_fact(process->catalog, "command") ?: "";
    uint64_t last_us = process->header.start_monotonic_ns / 1000 + process->last_us;
    if (!has_match("\\A(\\S*/)?llama-(server|cli)\\b", command) ||
        (uint64_t)g_get_monotonic_time() < last_us + QUIET_US)
        return false;
    bool has_draft = has_match(" (-md|-hfr?d|--model-draft|--hf-repo-draft) ", command) &&
                     !has_match(" (-devd|--device-draft) none", command);
    bool has_projector =
        has_match(" (-mm|--mmproj) ", command) && !has_match(" --no-mmproj", command);
    return are_models_ready(process, 1U + has_draft + has_projector);
}
