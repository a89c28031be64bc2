#include "output/text/inventory.h"

#include "base/numbers.h"

#include "output/text/tensors.h"

enum { SHORT_SPARKLINE = 16, NOTE_COLUMN = 53, STALE_SAMPLE_US = 100000, LEDGER_POOLS = 3 };

static uint64_t full_scale(const struct inventory *inventory) {
    return MAX(inventory->card->capacity, inventory->usage->held.peak);
}

static void put_trend(struct screen *screen, const struct inventory *inventory) {
    const struct timeline *in_use = usage_in_use(inventory->usage);
    if (in_use->peak) {
        screen_put(screen, PLAIN, "   ");
        screen_sparkline(screen, in_use, full_scale(inventory), SHORT_SPARKLINE);
        screen_put(screen, FAINT, " over %s", phrase_duration(in_use->end_us - in_use->start_us));
    }
    screen_end_line(screen);
}

static void put_ledger_line(struct screen *screen, const struct inventory *inventory,
                            const struct ledger_line *line) {
    screen_put(screen, PLAIN, "    %-13s %11s  ", line->name,
               line->bytes == UNKNOWN_BYTES ? "unknown" : phrase_bytes(line->bytes));
    if (line->bytes != UNKNOWN_BYTES)
        screen_bar(screen, line->bytes, full_scale(inventory));
    screen_move_to(screen, NOTE_COLUMN);
    screen_line(screen, FAINT, "%s", line->note);
}

#define add_line(lines, ...)                                                                       \
    g_array_append_vals(lines, &(struct ledger_line){.name = __VA_ARGS__}, 1)

/* A server may keep it beside its framework's pool. No library's stack makes it. */
static uint64_t cache_outside_pools(const struct process_state *state,
                                    const struct inventory *device) {
    uint64_t bytes = 0;
    if (device->has_pool && device->census.roles[ROLE_KV_CACHE].bytes)
        FOR_EACH(const struct allocation, allocation, device->live)
            if (!allocation->pool && !allocation->managed &&
                identify(state->identifier, allocation).role == ROLE_KV_CACHE)
                bytes += allocation->bytes;
    return bytes;
}

static const char *library_names(const struct inventory *device, uint64_t cache) {
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < MIN(device->libraries->len, 2); i++) {
        const struct library_total *total =
            &g_array_index(device->libraries, struct library_total, i);
        uint64_t bytes = bytes_less(total->bytes, total->name ? 0 : cache);
        if (bytes)
            g_string_append_printf(names, "%s%s %s", names->len ? ", " : "",
                                   total->name ?: "unknown", phrase_bytes(bytes));
    }
    bool is_plain = device->libraries->len <= 1 && !device->has_pool;
    return is_plain ? "straight from the driver"
                    : phrase("%s%s", names->str, device->libraries->len > 2 ? ", …" : "");
}

static const char *what_is_unattributed(const struct inventory *device) {
    const char *others = listing_may_lack_processes(&device->listing) ? "other processes, " : "";
    const char *last = device->ledger.rounded_up ? "and the like" : "rounding";
    if (device->contexts && device->contexts != UNKNOWN_BYTES)
        return phrase("CUDA's context (%s), code, %s%s", phrase_bytes(device->contexts), others,
                      last);
    return phrase("CUDA's own use, %s%s", others, last);
}

static const char *what_is_free(const struct inventory *device) {
    const struct usage *usage = device->usage;
    uint64_t age_us = usage->held.end_us - usage->sample_us;
    if (device->is_kept_back)
        return "the driver keeps some of it back";
    return usage->sample_offset && age_us > STALE_SAMPLE_US
               ? phrase("worked out from a sample %s earlier", phrase_duration(age_us))
               : "";
}

/* A lone pool with no name needs no introduction. */
static void add_pools_in_use(GArray *lines, const struct inventory *device) {
    const GArray *pools = device->pools;
    uint64_t rest = device->ledger.in_pools;
    for (guint i = 0; i < pools->len && lines->len < LEDGER_POOLS; i++) {
        const struct pool_total *total = &g_array_index(pools, struct pool_total, i);
        if (!total->block_count && !total->layout->reserved)
            continue;
        const char *which =
            pools->len > 1 || total->pool->name ? phrase("in %s", phrase_pool(total->pool)) : NULL;
        add_line(lines, phrase_blocks(total->pool->framework), total->in_use, which ?: "", which);
        rest -= total->in_use;
    }
    if (lines->len == 0)
        add_line(lines, phrase_blocks(device->wording), rest, "");
    else if (rest)
        add_line(lines, "blocks", rest, "in other pools", "in other pools");
}

static void add_stranded(GArray *lines, const struct inventory *device) {
    const char *hole = phrase("largest hole %s", phrase_bytes(device->layout.largest_hole));
    FOR_EACH(const struct pool_total, total, device->pools)
        if (total->layout->unplaced_idle) {
            const char *where = phrase("in %s", phrase_cache(total->pool));
            add_line(lines, "idle", total->layout->unplaced_idle, where, where);
        }
    uint64_t stranded = device->ledger.stranded - device->layout.unplaced_idle;
    if (stranded)
        add_line(
            lines, "stranded", stranded,
            phrase("idle in %s, %s", phrase_count(device->layout.stranding->len, "segment"), hole),
            hole);
    else if (!device->framework->is_segment_stack)
        add_line(lines, "stranded", 0, "");
}

static void put_inner_pools(struct screen *screen, const struct process_state *state,
                            const struct inventory *inventory, struct report_options options) {
    FOR_EACH(const struct pool_total, total, inventory->pools) {
        guint rows = report_rows(options, total->inner->len);
        if (rows)
            screen_heading(screen,
                           phrase("Inside %s of the above, %s has %s in use",
                                  phrase_bytes(total->carved), phrase_pool(total->pool),
                                  phrase_bytes(total->inner_in_use)),
                           rows, total->inner->len);
        for (guint j = 0; j < rows; j++)
            screen_line(screen, PLAIN, "    %s", phrase_block(state, total->inner->pdata[j]));
    }
}

static void add_device_lines(GArray *lines, const struct process_state *state,
                             const struct inventory *device) {
    const struct ledger *ledger = &device->ledger;
    const struct usage *usage = device->usage;
    if (device->has_pool) {
        add_pools_in_use(lines, device);
        add_stranded(lines, device);
    }
    if (ledger->releasable)
        add_line(lines, "releasable", ledger->releasable, "idle, and free to go back to the card");
    const char *private_pool = device->framework->words.private_pool;
    if (ledger->private_pools && ledger->private_pools != UNKNOWN_BYTES)
        add_line(lines, "private pools", ledger->private_pools,
                 private_pool ? phrase("kept for CUDA graphs or a %s", private_pool)
                              : "kept for CUDA graphs");
    uint64_t cache = cache_outside_pools(state, device);
    if (cache)
        add_line(lines, "KV cache", cache, "straight from the driver");
    if (ledger->libraries > cache || !device->has_pool)
        add_line(lines, device->has_pool ? "libraries" : "allocations", ledger->libraries - cache,
                 library_names(device, cache));
    if (ledger->rounded_up)
        add_line(lines, "rounded up", ledger->rounded_up,
                 "by the driver, to 2 MiB pages; an estimate");
    add_line(lines, "unattributed", ledger->unattributed, what_is_unattributed(device),
             listing_may_lack_processes(&device->listing) ? "with any unlisted processes" : NULL);
    if (ledger->other_processes && ledger->other_processes != UNKNOWN_BYTES)
        add_line(lines, "others", ledger->other_processes, phrase_listed(device));
    const char *free_note = what_is_free(device);
    add_line(lines, "free", ledger->free, free_note, *free_note ? free_note : NULL);
    if (ledger->overcommitted && ledger->overcommitted != UNKNOWN_BYTES)
        add_line(lines, "overcommitted", ledger->overcommitted,
                 device->is_under_wsl ? "of the above, spilled into host RAM"
                                      : "of the above, not on the card",
                 "of those");
    if (ledger->asleep)
        add_line(lines, "asleep", ledger->asleep,
                 phrase("apart from the above: %s, unmapped",
                        phrase_count(device->asleep->len, "tensor")),
                 "apart");
    if (usage->managed)
        add_line(lines, "managed", usage->managed, "apart from the above: it moves on demand",
                 "apart");
}

static void add_pinned_lines(GArray *lines, const struct process_state *state) {
    const struct inventory *pinned = state->pinned;
    const struct framework *framework = catalog_framework(state->process->catalog);
    add_line(lines, "held", pinned->usage->owned,
             framework->rounds_pins && pinned->usage->owned
                 ? phrase("in use or cached: %s reuses it unseen", framework->name)
                 : "");
    if (pinned->rounding)
        add_line(lines, "rounding", pinned->rounding, "of that, added to reach powers of two",
                 "of that");
}

GArray *ledger_lines_of(const struct process_state *state, const struct inventory *inventory) {
    GArray *lines = g_array_new(false, false, sizeof(struct ledger_line));
    if (inventory->where == ON_HOST)
        add_pinned_lines(lines, state);
    else
        add_device_lines(lines, state, inventory);
    return lines;
}

static void put_ledger(struct screen *screen, const struct process_state *state,
                       const struct inventory *inventory) {
    bool is_card = inventory->where != ON_HOST;
    screen_end_line(screen);
    screen_put(screen, STRONG, "  %s",
               is_card ? phrase_device(inventory->where) : "Pinned host memory");
    if (is_card && inventory->card->name)
        screen_put(screen, PLAIN, "  %s", inventory->card->name);
    if (is_card && inventory->card->capacity)
        screen_put(screen, PLAIN, "  %s", phrase_bytes(inventory->card->capacity));
    put_trend(screen, inventory);
    g_autoptr(GArray) lines = ledger_lines_of(state, inventory);
    FOR_EACH(const struct ledger_line, line, lines)
        put_ledger_line(screen, inventory, line);
    const char *roles = phrase_roles(&inventory->census, G_MAXINT);
    if (roles)
        screen_line(screen, PLAIN, "    %s", roles);
}

static void put_lines(struct screen *screen, const char *title, const GArray *lines,
                      struct report_options options) {
    guint rows = report_rows(options, lines->len);
    screen_heading(screen, title, rows, lines->len);
    for (guint i = 0; i < rows; i++) {
        const struct source_line_total *total = &g_array_index(lines, struct source_line_total, i);
        screen_line(screen, PLAIN, "    %11s  in %-5u %s", phrase_bytes(total->bytes), total->count,
                    phrase_place(total->place));
    }
}

static void put_stranding(struct screen *screen, const struct process_state *state,
                          const GArray *segments, struct report_options options) {
    guint rows = report_rows(options, segments->len);
    screen_heading(screen, "Segments with stranded memory", rows, segments->len);
    for (guint i = 0; i < rows; i++) {
        const struct segment *segment = &g_array_index(segments, struct segment, i);
        const struct allocation *block = segment->largest_block;
        screen_put(screen, PLAIN, "    %11s  idle of %s, largest hole %s",
                   phrase_bytes(segment->stranded), phrase_bytes(segment->bytes),
                   phrase_bytes(segment->largest_hole));
        if (segment->stream && segment->stream != TRACE_NO_STREAM)
            screen_put(screen, PLAIN, ", on stream 0x%" G_GINT64_MODIFIER "x", segment->stream);
        screen_end_line(screen);
        screen_line(screen, FAINT, "                 held by %s%s", phrase_block(state, block),
                    segment->block_count > 1 ? phrase(", and %u more", segment->block_count - 1)
                                             : "");
    }
}

static void put_timeline(struct screen *screen, const struct inventory *inventory, const char *name,
                         const struct timeline *timeline) {
    screen_put(screen, PLAIN, "    %-8s ", name);
    screen_sparkline(screen, timeline, full_scale(inventory), TIMELINE_POINTS);
    screen_line(screen, PLAIN, "  peak %s at %s", phrase_bytes(timeline->peak),
                phrase_duration(timeline->peak_us));
}

void put_inventory(struct screen *screen, const struct scene *scene,
                   const struct process_state *state, const struct inventory *inventory,
                   struct report_options options) {
    put_ledger(screen, state, inventory);
    if (inventory->live->len) {
        put_largest(screen, state, inventory, report_rows(options, inventory->live->len));
        put_census(screen, inventory, options);
        put_lines(screen, "Lines that hold most", inventory->lines, options);
    }
    put_inner_pools(screen, state, inventory, options);
    if (inventory->asleep->len)
        put_lines(screen, "Lines whose tensors are asleep", inventory->asleep_lines, options);
    if (inventory->layout.stranding->len)
        put_stranding(screen, state, inventory->layout.stranding, options);
    const struct usage *usage =
        memory_usage_if_any(scene_history_of(scene, state)->memory, inventory->where)
            ?: inventory->usage;
    if (usage->held.peak) {
        screen_section(screen, phrase("Timeline, from %s to %s after the process began",
                                      phrase_duration(usage->held.start_us),
                                      phrase_duration(usage->held.end_us)));
        put_timeline(screen, inventory, "held", &usage->held);
        if (inventory->has_pool)
            put_timeline(screen, inventory, phrase_blocks(inventory->wording), &usage->in_pools);
    }
}
