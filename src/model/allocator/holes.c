#include "model/allocator/holes.h"

#include "model/allocator/cache.h"

struct walk {
    const struct memory *memory;
    const GArray *blocks;
    guint next_block;
    uint64_t stream, bytes;
    struct extent segment;
    const struct range *marker;
    struct holes holes;
};

static int by_address(const void *left, const void *right) {
    const struct extent *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static void finish_segment(struct walk *walk) {
    uint64_t used_up_to = walk->segment.address, end = used_up_to + walk->segment.bytes;
    uint64_t largest = 0;
    for (; walk->next_block < walk->blocks->len; walk->next_block++) {
        struct extent block = g_array_index(walk->blocks, struct extent, walk->next_block);
        if (block.address >= end)
            break;
        if (block.address < used_up_to)
            continue;
        largest = MAX(largest, block.address - used_up_to);
        used_up_to = block.address + block.bytes;
    }
    uint64_t tail = surplus(end, used_up_to);
    largest = MAX(largest, tail);
    /* No event names a block's pool. But only a private one keeps an idle segment through a flush,
     * and a hole that was large enough was evidently not on offer. */
    if (largest == walk->segment.bytes || largest >= walk->bytes)
        return;
    walk->holes.largest = MAX(walk->holes.largest, largest);
    walk->holes.tail = tail;
}

static gboolean visit_range(void *key, void *value, void *context) {
    struct walk *walk = context;
    struct range *range = value;
    const struct range *marker = memory_pool_marker(walk->memory, range);
    if (!marker->first_block || marker->stream != walk->stream ||
        (range->bytes == SMALL_SEGMENT) != (walk->bytes <= SMALL_REQUEST))
        return false;
    if (marker != walk->marker || range->address != walk->segment.address + walk->segment.bytes) {
        finish_segment(walk);
        walk->segment = (struct extent){range->address, 0};
        walk->marker = marker;
    }
    walk->segment.bytes += range->bytes;
    return false;
}

struct holes holes_for(const struct memory *memory, GArray *blocks, uint64_t stream,
                       uint64_t bytes) {
    g_array_sort(blocks, by_address);
    struct walk walk = {.memory = memory, .blocks = blocks, .stream = stream, .bytes = bytes};
    g_tree_foreach(memory->ranges, visit_range, &walk);
    finish_segment(&walk);
    return walk.holes;
}
