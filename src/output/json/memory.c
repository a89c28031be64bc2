#include "output/json/memory.h"

#include "output/json/identity.h"
#include "output/ledger_parts.h"
#include "trace/unplaced.h"

static struct identifier *identifier_of(const struct scope *scope) {
    return scene_state(scope->scene, scope->process)->identifier;
}

json_object *moment(const struct scope *scope, uint64_t time_us) {
    return seconds(scene_time_us(scope->scene, scope->process, time_us));
}

json_object *frame_object(const struct frame *frame) {
    if (!frame)
        return NULL;
    json_object *object = json_object_new_object();
    set(object, "file", text(frame->file));
    set(object, "line", nonzero((uint64_t)frame->line));
    set(object, "function", text(frame->function));
    if (frame->cell)
        set(object, "cell", nonzero(frame->cell));
    if (frame->binary) {
        set(object, "module", text(*frame->binary ? frame->binary : NULL));
        set(object, "offset", hex(frame->address));
    }
    return object;
}

json_object *stack_array(const GArray *stack) {
    json_object *array = json_object_new_array();
    FOR_EACH(const struct frame, frame, stack)
        append(array, frame_object(frame));
    return array;
}

void set_request(json_object *object, const struct scope *scope, uint64_t bytes,
                 struct trace_site site, bool is_rounded, bool is_pin) {
    struct catalog *catalog = scope->process->catalog;
    const struct shape *shape = catalog_shape(catalog, site.shape);
    bool maybe_rounded = is_rounded || (is_pin && catalog_framework(catalog)->rounds_pins);
    set(object, "bytes", bytes ? json_object_new_uint64(bytes) : NULL);
    set(object, "requested",
        number(shape || maybe_rounded || !bytes ? wanted_bytes(catalog, site) : bytes));
    set_shape(object, shape);
    struct operation operation = identify_operation(identifier_of(scope), site);
    set(object, "op", text(operation.op));
    set(object, "node", text(operation.node));
    set(object, "stack", stack_array(catalog_stack(catalog, site)));
    if (scope->options.native)
        set(object, "native_stack", stack_array(catalog_native_stack(catalog, site.native_stack)));
}

void set_pool(json_object *object, const struct pool *pool) {
    set(object, "framework", text(pool ? pool->key : NULL));
    set(object, "pool_name", text(pool ? pool->name : NULL));
}

static json_object *block_object(const struct scope *scope, const struct allocation *block) {
    json_object *object = json_object_new_object();
    set(object, "address",
        block->address && is_placed(block->address) ? hex(block->address) : NULL);
    set(object, "pooled", boolean(block->pool != NULL));
    set_pool(object, block->pool);
    set(object, "thread", nonzero(block->thread));
    set(object, "stream", stream(block->stream));
    set(object, "time", moment(scope, block->time_us));
    set(object, "managed", boolean(block->managed));
    set(object, "library",
        block->pool ? NULL
                    : text(library_in(catalog_native_stack(scope->process->catalog,
                                                           block->site.native_stack))));
    struct identity identity = identify(identifier_of(scope), block);
    set_identity(object, &identity);
    set_request(object, scope, block->bytes, block->site,
                block->pool || block->api == API_MEM_ALLOC_PITCH, block->where == ON_HOST);
    if (!block->site.shape && identity.view)
        set_shape(object, identity.view);
    return object;
}

static json_object *blocks_array(const struct scope *scope, const GPtrArray *blocks) {
    json_object *array = json_object_new_array();
    for (guint i = 0; i < report_rows(scope->options, blocks->len); i++)
        append(array, block_object(scope, blocks->pdata[i]));
    return array;
}

static json_object *timeline_object(const struct scope *scope, const struct timeline *timeline) {
    json_object *object = json_object_new_object();
    set(object, "start", moment(scope, timeline->start_us));
    set(object, "end", moment(scope, timeline->end_us));
    set(object, "peak", number(timeline->peak));
    set(object, "peak_time", timeline->peak ? moment(scope, timeline->peak_us) : NULL);
    json_object *points = set_array(object, "points");
    for (size_t i = 0; i < TIMELINE_POINTS; i++)
        append(points, number(timeline->highest[i]));
    return object;
}

const char *memory_name(enum trace_memory memory) {
    static const char *const names[] = {[MEMORY_DEVICE] = "device",
                                        [MEMORY_PINNED] = "pinned",
                                        [MEMORY_ADDRESSES] = "address-space",
                                        [MEMORY_MANAGED] = "managed",
                                        [MEMORY_GRAPH] = "device"};
    return memory < G_N_ELEMENTS(names) ? names[memory] : NULL;
}

void set_line_total(json_object *object, const struct source_line_total *total) {
    set(object, "bytes", number(total->bytes));
    set(object, "count", number(total->count));
    set(object, "user", frame_object(total->place.user));
    set(object, "library", frame_object(total->place.library));
}

void set_contents(json_object *object, const struct scope *scope,
                  const struct inventory *inventory) {
    json_object *timelines = set_object(object, "timeline");
    set(timelines, "held", timeline_object(scope, &inventory->usage->held));
    set(timelines, "tensors",
        inventory->has_pool ? timeline_object(scope, &inventory->usage->in_pools) : NULL);
    set_census(object, &inventory->census, scope->options);

    json_object *libraries = set_array(object, "libraries"), *lines = set_array(object, "lines");
    FOR_EACH(const struct library_total, total, inventory->libraries) {
        json_object *library = append_object(libraries);
        set(library, "name", text(total->name));
        set(library, "bytes", number(total->bytes));
    }
    for (guint i = 0; i < report_rows(scope->options, inventory->lines->len); i++)
        set_line_total(append_object(lines),
                       &g_array_index(inventory->lines, struct source_line_total, i));
    set(object, "live_count", number(inventory->live->len));
    set(object, "live", blocks_array(scope, inventory->live));
}

void set_ledger(json_object *object, const struct ledger *ledger) {
    for (size_t i = 0; i < G_N_ELEMENTS(ledger_parts); i++)
        set(object, ledger_parts[i].name, number(ledger_part_bytes(ledger, i)));
}

static json_object *pool_id(const uint64_t id[2]) {
    return pair(json_object_new_uint64(id[0]), json_object_new_uint64(id[1]));
}

static json_object *private_pools_array(const struct layout *layout) {
    if (!layout->knows_private && !layout->private_totals->len)
        return NULL;
    json_object *array = json_object_new_array();
    FOR_EACH(const struct private_total, total, layout->private_totals) {
        json_object *object = append_object(array);
        set(object, "pool", pool_id(total->pool->id));
        set(object, "reserved", number(total->reserved));
        set(object, "idle", number(total->idle));
    }
    return array;
}

static void set_fragmentation(json_object *object, const struct scope *scope,
                              const struct layout *layout) {
    set(object, "largest_hole", layout->unplaced_idle ? NULL : number(layout->largest_hole));
    set(object, "stranded", number(layout->stranded));
    set(object, "segment_count", number(layout->stranding->len));
    json_object *segments = set_array(object, "segments");
    for (guint i = 0; i < report_rows(scope->options, layout->stranding->len); i++) {
        const struct segment *segment = &g_array_index(layout->stranding, struct segment, i);
        json_object *entry = append_object(segments);
        set(entry, "address", hex(segment->address));
        set(entry, "bytes", number(segment->bytes));
        set(entry, "stream", stream(segment->stream));
        set(entry, "pool", layout->knows_private ? pool_id((uint64_t[]){0, 0}) : NULL);
        set(entry, "stranded", number(segment->stranded));
        set(entry, "largest_hole", number(segment->largest_hole));
        set(entry, "block_count", number(segment->block_count));
        set(entry, "largest_block", block_object(scope, segment->largest_block));
    }
}

static json_object *listed_array(const struct inventory *device) {
    const struct usage *usage = device->usage;
    json_object *array = usage->listing_offset ? json_object_new_array() : NULL;
    for (size_t i = 0; i < usage->listed_count; i++) {
        json_object *object = append_object(array);
        set(object, "pid", device->listing.has_host_pids ? NULL : number(usage->listed[i].pid));
        if (device->listing.has_host_pids)
            set(object, "host_pid", number(usage->listed[i].pid));
        set(object, "name", text(usage->listed[i].name));
        set(object, "bytes", number(usage->listed[i].bytes));
    }
    return array;
}

static void set_asleep(json_object *object, const struct scope *scope,
                       const struct inventory *device) {
    set(object, "bytes", number(device->ledger.asleep));
    set(object, "reserved", number(device->asleep_reserved));
    set(object, "block_count", number(device->asleep->len));
    set(object, "blocks", blocks_array(scope, device->asleep));
}

static void set_pool_total(json_object *object, const struct scope *scope,
                           const struct pool_total *total) {
    set_pool(object, total->pool);
    set(object, "in_use", number(total->in_use));
    set(object, "block_count", number(total->block_count));
    set(object, "reserved", pool_has_own_segments(total) ? number(total->layout->reserved) : NULL);
    set(object, "idle", pool_has_own_segments(total) ? number(layout_idle(total->layout)) : NULL);
    set(object, "carved", number(total->carved));
    set(object, "carved_in_use", number(total->inner_in_use));
    set(object, "carved_blocks", blocks_array(scope, total->inner));
}

void set_device(json_object *object, const struct scope *scope, const struct inventory *device) {
    set(object, "ordinal", ordinal(device->where));
    set(object, "name", text(device->card->name));
    set(object, "uuid", text(device->card->uuid));
    set(object, "capacity", nonzero(device->card->capacity));
    set(object, "overcommitted", number(device->ledger.overcommitted));
    set(object, "managed", number(device->usage->managed));
    set_asleep(set_object(object, "asleep"), scope, device);
    set(object, "integrated", boolean(device->card->integrated));
    set(object, "contexts", number(device->contexts));
    set(object, "holders", listed_array(device));
    set(object, "reserved", number(device->layout.reserved));
    json_object *pools = set_array(object, "pools");
    FOR_EACH(const struct pool_total, total, device->pools)
        set_pool_total(append_object(pools), scope, total);
    set_ledger(set_object(object, "ledger"), &device->ledger);
    set(object, "sample_time",
        device->usage->sample_offset ? moment(scope, device->usage->sample_us) : NULL);
    set_fragmentation(set_object(object, "fragmentation"), scope, &device->layout);
    set(object, "private_pools", private_pools_array(&device->layout));
    set_contents(object, scope, device);
}
