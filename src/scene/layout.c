#include "scene/layout.h"

#include "base/numbers.h"
#include "base/sort.h"

struct walk {
    const struct memory *memory;
    int ordinal;
    const GPtrArray *blocks;
    guint next_block;
    const struct pool *only;
    struct layout layout;
    struct segment segment;
    const struct range *segment_marker;
    const struct private_pool *segment_owner;
    uint64_t used_up_to; /* the end of the segment's last block so far */
};

static void note_hole_up_to(struct walk *walk, uint64_t address) {
    if (address > walk->used_up_to)
        walk->segment.largest_hole = MAX(walk->segment.largest_hole, address - walk->used_up_to);
}

static void finish_segment(struct walk *walk) {
    struct segment *segment = &walk->segment;
    if (segment->block_count == 0 || walk->segment_owner)
        return;
    note_hole_up_to(walk, segment->address + segment->bytes);
    walk->layout.largest_hole = MAX(walk->layout.largest_hole, segment->largest_hole);
    if (segment->stranded)
        g_array_append_vals(walk->layout.stranding, segment, 1);
}

/* Returns the bytes in use. In an expandable segment, a block can run on into the next range. One
 * that is partly asleep can begin before a range, or run on past a gap. */
static uint64_t take_blocks_in(struct walk *walk, const struct range *range) {
    uint64_t end = range->address + range->bytes;
    uint64_t used = MIN(MAX(walk->used_up_to, range->address), end) - range->address;
    for (; walk->next_block < walk->blocks->len; walk->next_block++) {
        const struct allocation *block = walk->blocks->pdata[walk->next_block];
        if (block->address >= end)
            break;
        if (block->address < range->address &&
            (!block->asleep || block->address + block->bytes <= range->address))
            continue;
        note_hole_up_to(walk, block->address);
        walk->used_up_to = block->address + block->bytes;
        used += MIN(walk->used_up_to, end) - MAX(block->address, range->address);
        struct segment *segment = &walk->segment;
        segment->block_count++;
        if (!segment->largest_block || block->bytes > segment->largest_block->bytes)
            segment->largest_block = block;
    }
    return MIN(used, range->bytes);
}

static struct private_total *private_total_for(GArray *totals, const struct private_pool *pool) {
    FOR_EACH(struct private_total, total, totals)
        if (total->pool == pool)
            return total;
    g_array_append_vals(totals, &(struct private_total){.pool = pool}, 1);
    return &g_array_index(totals, struct private_total, totals->len - 1);
}

/* Without the framework's list of private pools, only the default stream counts, since a graph's is
 * never on it; and what was idle at the last flush and is still here is private. */
static bool is_surely_releasable(const struct walk *walk, const struct range *range,
                                 const struct range *marker) {
    bool outlived_flush = marker->pool->framework->flush_at && !range->backing->is_vmm &&
                          range->emptied_offset <= walk->memory->flush_offset;
    return walk->layout.knows_private ||
           ((marker->stream == 0 || marker->stream == TRACE_NO_STREAM) && !outlived_flush);
}

static gboolean visit_range(void *key, void *value, void *context) {
    struct walk *walk = context;
    struct range *range = value;
    const struct range *marker = memory_pool_marker(walk->memory, range);
    if (range->backing->allocation.where != walk->ordinal || !marker->pool ||
        (walk->only && marker->pool != walk->only))
        return false;

    if (marker != walk->segment_marker ||
        range->address != walk->segment.address + walk->segment.bytes) {
        finish_segment(walk);
        walk->segment = (struct segment){.address = range->address, .stream = marker->stream};
        walk->segment_owner = marker->pool->framework->words.private_pool
                                  ? private_pool_of(walk->memory->process, marker)
                                  : NULL;
        walk->used_up_to =
            marker == walk->segment_marker ? MAX(walk->used_up_to, range->address) : range->address;
        walk->segment_marker = marker;
        if (!g_ptr_array_find(walk->layout.owners, marker->pool, NULL))
            g_ptr_array_add(walk->layout.owners, (void *)marker->pool);
    }
    walk->segment.bytes += range->bytes;
    walk->layout.reserved += range->bytes;
    g_hash_table_add(walk->layout.backings, range->backing);

    uint64_t used = take_blocks_in(walk, range);
    if (walk->segment_owner) {
        struct private_total *total =
            private_total_for(walk->layout.private_totals, walk->segment_owner);
        total->reserved += range->bytes;
        total->idle += range->bytes - used;
        walk->layout.private_idle += range->bytes - used;
    } else if (used == 0) {
        walk->layout.wholly_idle += range->bytes;
        if (is_surely_releasable(walk, range, marker))
            walk->layout.surely_releasable += range->bytes;
    } else {
        walk->segment.stranded += range->bytes - used;
        walk->layout.stranded += range->bytes - used;
    }
    return false;
}

const struct pool *unplaced_pool_in(const struct memory *memory, struct range *range) {
    const struct allocation *taken = &range->backing->allocation;
    struct catalog *catalog = memory->process->catalog;
    if (taken->where == ON_HOST || taken->managed || memory_pool_marker(memory, range)->pool)
        return NULL;
    const struct pool *pool = NULL;
    for (unsigned i = 0; (pool = catalog_pool(catalog, i)); i++)
        if (pool->framework->is_segment_stack &&
            pool->framework->is_segment_stack(catalog, taken->site.native_stack))
            break;
    return pool;
}

struct unplaced_walk {
    const struct memory *memory;
    const struct pool *pool;
    int ordinal;
    GHashTable *backings;
    uint64_t reserved;
};

static gboolean take_if_pools(void *key, void *value, void *context) {
    struct unplaced_walk *walk = context;
    struct range *range = value;
    const struct allocation *taken = &range->backing->allocation;
    if (taken->where == walk->ordinal && unplaced_pool_in(walk->memory, range) == walk->pool &&
        g_hash_table_add(walk->backings, range->backing))
        walk->reserved += taken->bytes;
    return false;
}

/* Blocks without addresses do not show which segments are their pool's, nor how they lie there. */
static void add_unplaced(struct walk *walk, const struct pool *pool) {
    struct unplaced_walk segments = {walk->memory, pool, walk->ordinal, walk->layout.backings, 0};
    g_tree_foreach(walk->memory->ranges, take_if_pools, &segments);
    if (!segments.reserved)
        return;
    uint64_t idle = segments.reserved;
    FOR_EACH(const struct allocation, block, walk->blocks)
        idle = bytes_less(idle, block->pool == pool ? block->bytes : 0);
    walk->layout.reserved += segments.reserved;
    walk->layout.stranded += idle;
    walk->layout.unplaced_idle += idle;
    g_ptr_array_add(walk->layout.owners, (void *)pool);
}

struct layout layout_measure(const struct memory *memory, int ordinal, const struct pool *only,
                             GPtrArray *blocks) {
    SORT_POINTERS_BY(struct allocation, address, blocks);
    struct walk walk = {.memory = memory, .ordinal = ordinal, .blocks = blocks, .only = only};
    walk.layout.stranding = g_array_new(false, false, sizeof(struct segment));
    walk.layout.knows_private =
        allocator_account_at(process_refusal_at(memory->process, memory->last_offset), ordinal);
    walk.layout.private_totals = g_array_new(false, false, sizeof(struct private_total));
    walk.layout.owners = g_ptr_array_new();
    walk.layout.backings = g_hash_table_new(NULL, NULL);
    g_tree_foreach(memory->ranges, visit_range, &walk);
    finish_segment(&walk);
    const struct pool *pool = NULL;
    for (unsigned i = 0; (pool = catalog_pool(memory->process->catalog, i)); i++)
        if (pool->framework->is_segment_stack && (!only || pool == only))
            add_unplaced(&walk, pool);
    SORT_BY(struct segment, stranded, descending, walk.layout.stranding);
    SORT_BY(struct private_total, idle, descending, walk.layout.private_totals);
    return walk.layout;
}

void layout_clear(struct layout *layout) {
    g_array_unref(layout->stranding);
    g_array_unref(layout->private_totals);
    g_ptr_array_unref(layout->owners);
    g_hash_table_unref(layout->backings);
}
