#include "measure/lengthening.h"

#include "measure/thresholds.h"
#include "measure/workload.h"

/* A stack's requests since the last that was smaller than the one before it. */
struct lengths {
    uint64_t first, latest;
    uint64_t largest_before;
    unsigned increases;
    struct pace pace;
};

/* Of the blocks that compaction kept from before, the latest may start the series. */
static struct lengths lengths_of(const struct analysis *analysis, struct trace_site site) {
    struct lengths lengths = {0};
    struct records records = records_of(analysis->process);
    records_skip(&records, TRAFFIC_FREES);
    struct trace_record record;
    while (records_next(&records, &record) &&
           record.offset <= analysis->state->memory->last_offset) {
        if (record.type != RECORD_BLOCK || stack_key(record.block.site) != stack_key(site))
            continue;
        struct pace *pace = &lengths.pace;
        uint64_t bytes = record.block.bytes;
        if (bytes < lengths.latest || !lengths.first) {
            lengths = (struct lengths){bytes, bytes, MAX(lengths.largest_before, lengths.latest),
                                       .pace = {record.time_us, .latest_us = record.time_us}};
        } else if (bytes > lengths.latest) {
            pace->widest_gap_us = MAX(pace->widest_gap_us, record.time_us - pace->latest_us);
            pace->latest_us = record.time_us;
            lengths.latest = bytes;
            lengths.increases++;
        }
    }
    return lengths;
}

/* It may be caught beside the one that it replaces. */
static bool may_lengthen(struct analysis *analysis, const struct leak *leak) {
    const struct allocation *block = leak_newest(leak);
    const struct timeline *in_use = &analysis->device->usage->in_pools;
    return leak->blocks->len <= 2 && is_share_of_card(analysis, block->bytes, LEAST_TREND_SHARE) &&
           block->time_us >=
               in_use->end_us - (in_use->end_us - in_use->start_us) / PAUSED_DIVISOR &&
           activity_in(analysis, leak->site) <= DOING_INPUT;
}

struct rise rise_of_lengthening(struct analysis *analysis) {
    GArray *leaks = leak_candidates(analysis, true);
    FOR_EACH(struct leak, leak, leaks)
        leak->gained = leak->piled = may_lengthen(analysis, leak) ? leak_newest(leak)->bytes : 0;
    struct rise rise = rise_from(analysis, leaks);
    if (!rise.leaks || !is_share(top_leak(&rise)->piled, rise.piled, LONE_BUFFER_SHARE))
        return (struct rise){0};
    struct trace_site site = top_leak(&rise)->site;
    struct lengths lengths = lengths_of(analysis, site);
    const struct timeline *in_use = &analysis->device->usage->in_pools;
    if (lengths.increases < FEWEST_PLAIN_FILLS || in_use->peak_us < lengths.pace.began_us ||
        is_share(lengths.largest_before, lengths.latest, LET_GO_SHARE) ||
        !(identify_operation(analysis->state->identifier, site).traits & JOINS))
        return (struct rise){0};
    g_array_set_size(leaks, 1);
    rise.piled = lengths.latest;
    rise.swells = true;
    rise.pace = lengths.pace;
    struct pace *pace = &rise.pace;
    pace->per_second = (double)(lengths.latest - lengths.first) * 1e6 /
                       (double)MAX(pace->latest_us - pace->began_us, 1);
    /* Compaction may have dropped its start. */
    pace->span_us = MIN((uint64_t)((double)lengths.latest / pace->per_second * 1e6),
                        pace->latest_us - in_use->start_us);
    pace->fading = 1;
    pace->step = top_leak(&rise)->blocks->len == 1 ? lengths.latest : 0;
    pace->has_work_between = true;
    return rise;
}
