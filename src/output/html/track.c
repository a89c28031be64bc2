#include "output/html/track.h"
#include "trace/unplaced.h"

static void point_clear(void *element) {
    for (int grouping = 0; grouping < GROUPINGS; grouping++)
        g_array_unref(((struct point *)element)->shares[grouping]);
}

struct track *track_new(const struct moments *moments, struct course *course, guint stops,
                        guint rows) {
    struct track *track = g_new(struct track, 1);
    *track = (struct track){.moments = moments,
                            .course = course,
                            .stops = moments_stops(moments, course, stops),
                            .points = g_array_new(false, false, sizeof(struct point)),
                            .blocks = live_ranges_new(),
                            .segments = live_ranges_new()};
    track->rows_per_stop = (double)rows / track->stops->len;
    g_array_set_clear_func(track->points, point_clear);
    return track;
}

void track_free(struct track *track) {
    g_array_unref(track->stops);
    g_array_unref(track->points);
    live_ranges_clear(&track->blocks);
    live_ranges_clear(&track->segments);
    g_free(track);
}

struct segment_walk {
    struct track *track;
    const struct memory *memory;
    const struct range *marker;
    struct row segment;
};

static void end_segment(struct segment_walk *walk) {
    if (walk->marker)
        live_ranges_see(&walk->track->segments, walk->segment.address, walk->segment, NULL);
}

/* Adjoining mappings of one expandable segment are one. */
static gboolean see_range(void *key, void *value, void *context) {
    struct segment_walk *walk = context;
    struct range *range = value;
    const struct range *marker = memory_pool_marker(walk->memory, range);
    if (range->backing->allocation.where != walk->track->course->where || !marker->first_block)
        return false;
    if (marker != walk->marker || range->address != walk->segment.address + walk->segment.bytes) {
        end_segment(walk);
        walk->marker = marker;
        walk->segment = (struct row){
            .address = range->address, .stream = marker->stream, .last = walk->track->points->len};
    }
    walk->segment.bytes += range->bytes;
    return false;
}

static void see_blocks(struct track *track, const struct inventory *inventory,
                       struct string_table *strings, struct point *point) {
    GArray *totals[GROUPINGS];
    for (int grouping = 0; grouping < GROUPINGS; grouping++)
        totals[grouping] = g_array_new(false, true, sizeof(uint64_t));
    FOR_EACH(const struct allocation, block, inventory->live) {
        struct row row = {is_placed(block->address) ? block->address : 0, block->bytes,
                          .time_us = block->time_us, .last = track->points->len};
        struct live_range *live = live_ranges_see(&track->blocks, block->offset, row, block->name);
        live->kind = live->kind ?: string_table_kind(strings, track->moments->state, block);
        for (int grouping = 0; grouping < GROUPINGS && !block->managed; grouping++) {
            guint group = live->kind->groups[grouping];
            if (group >= totals[grouping]->len)
                g_array_set_size(totals[grouping], group + 1);
            g_array_index(totals[grouping], uint64_t, group) += block->bytes;
        }
    }
    for (int grouping = 0; grouping < GROUPINGS; grouping++) {
        point->shares[grouping] = g_array_new(false, false, sizeof(struct share));
        for (guint group = 0; group < totals[grouping]->len; group++) {
            struct share share = {group, g_array_index(totals[grouping], uint64_t, group)};
            if (share.bytes)
                g_array_append_val(point->shares[grouping], share);
        }
        g_array_unref(totals[grouping]);
    }
}

static bool is_marked(struct stop stop) {
    return stop.is_shown || stop.is_peak || stop.failure || stop.begins_lead_up;
}

static bool repeats_last_point(const struct track *track, struct stop stop) {
    if (track->points->len == 0 || is_marked(stop))
        return false;
    const struct point *last = &g_array_index(track->points, struct point, track->points->len - 1);
    return last->time_us == stop.time_us && last->ends_its_time;
}

static void add_point(struct track *track, struct stop stop, const struct memory *memory,
                      const struct inventory *inventory, struct string_table *strings) {
    struct point point = {stop.time_us, inventory->ledger, inventory->usage->managed,
                          .ends_its_time = stop.ends_its_time, .stop = stop};
    see_blocks(track, inventory, strings, &point);
    struct segment_walk walk = {.track = track, .memory = memory};
    g_tree_foreach(memory->ranges, see_range, &walk);
    end_segment(&walk);

    /* Saving up for each list spreads them evenly. */
    double cost = track->blocks.unwritten + track->segments.unwritten;
    track->rows_in_hand += track->rows_per_stop;
    point.is_listed = is_marked(stop) || track->points->len == 0 || cost <= track->rows_in_hand;
    if (point.is_listed && !is_marked(stop))
        track->rows_in_hand -= cost;
    live_ranges_end_point(&track->blocks, track->points->len, point.is_listed);
    live_ranges_end_point(&track->segments, track->points->len, point.is_listed);
    g_array_append_val(track->points, point);
}

static void measure(struct track *track, struct stop stop, const struct memory *memory,
                    struct string_table *strings) {
    const struct process_state *state = track->moments->state;
    int where = track->course->where;
    if (stop.is_shown) {
        const struct inventory *shown =
            where == ON_HOST ? state->pinned : state_device(state, where);
        if (shown)
            add_point(track, stop, state->memory, shown, strings);
    } else if (memory_usage_if_any(memory, where)) {
        struct inventory *inventory = inventory_new(memory, NULL, where);
        add_point(track, stop, memory, inventory, strings);
        inventory_free(inventory);
    }
}

void tracks_measure(struct track *const *tracks, guint count, struct string_table *strings) {
    const struct process *process = tracks[0]->moments->state->process;
    guint *next = g_new0(guint, count);
    struct memory *memory = memory_new(process, 0, 0);
    struct records records = records_of(process);
    struct trace_record record;
    for (bool has_more = true; has_more;) {
        has_more = records_next(&records, &record);
        for (guint i = 0; i < count; i++)
            for (; next[i] < tracks[i]->stops->len; next[i]++) {
                struct stop *stop = &g_array_index(tracks[i]->stops, struct stop, next[i]);
                if (has_more && record.time_us <= stop->time_us && record.offset <= stop->offset)
                    break;
                stop->ends_its_time = !has_more || record.time_us > stop->time_us;
                if (!repeats_last_point(tracks[i], *stop))
                    measure(tracks[i], *stop, memory, strings);
            }
        if (has_more)
            memory_apply(memory, &record);
    }
    memory_free(memory);
    g_free(next);
}
