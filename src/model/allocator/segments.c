/* Cutting and joining the spans of a segment. */
#include "model/allocator/cache_parts.h"

enum { SPANS_PER_ARENA = 256 };

static void recycle(struct cache *cache, struct span *span) {
    span->after = cache->spare;
    cache->spare = span;
}

static struct span *span_new(struct cache *cache, const struct span *like) {
    if (!cache->spare) {
        struct span *arena = g_new(struct span, SPANS_PER_ARENA);
        g_ptr_array_add(cache->arenas, arena);
        for (size_t i = 0; i < SPANS_PER_ARENA; i++)
            recycle(cache, arena + i);
    }
    struct span *span = cache->spare;
    cache->spare = span->after;
    *span = *like;
    span->priority = cache->random = cache->random * 1664525 + 1013904223;
    return span;
}

struct span *segment_new(struct cache *cache, struct shelf *shelf,
                         const struct cache_request *request, uint64_t bytes) {
    /* An unknown address is taken to lie below the last one, as mmap hands them out. */
    cache->last_address = request->address ?: cache->last_address - 1;
    cache->births++;
    return span_new(cache,
                    &(struct span){.rank = cache->ties == TIES_BY_ADDRESS ? cache->last_address : 0,
                                   .segment = cache->births,
                                   .birth = cache->births,
                                   .state = SPAN_IN_USE,
                                   .bytes = bytes,
                                   .shelf = shelf});
}

void segment_drop(struct cache *cache, struct span *whole) {
    if (whole->state == SPAN_IDLE)
        cache_count(cache, whole->shelf, -whole->bytes);
    span_loosen(whole);
    recycle(cache, whole);
}

void cache_count(struct cache *cache, struct shelf *shelf, uint64_t change) {
    shelf->reserved += change;
    shelf->peak = MAX(shelf->peak, shelf->reserved);
    cache->reserved += change;
    cache->peak = MAX(cache->peak, cache->reserved);
}

static struct spans *set_of(const struct span *span) {
    return span->state == SPAN_IDLE ? &span->shelf->idle : &span->shelf->unmapped;
}

void span_loosen(struct span *span) {
    spans_remove(set_of(span), span);
    span->state = SPAN_IN_USE;
}

struct span *span_cut(struct cache *cache, struct span *span, uint64_t bytes) {
    struct span *rest = span_new(cache, span);
    rest->offset += bytes;
    rest->bytes -= bytes;
    rest->before = span;
    if (rest->after)
        rest->after->before = rest;
    span->after = rest;
    span->bytes = bytes;
    return rest;
}

static void absorb(struct cache *cache, struct span *span, struct span *neighbour) {
    span_loosen(neighbour);
    span->bytes += neighbour->bytes;
    if (neighbour == span->before) {
        span->offset = neighbour->offset;
        if ((span->before = neighbour->before))
            span->before->after = span;
    } else if ((span->after = neighbour->after)) {
        span->after->before = span;
    }
    recycle(cache, neighbour);
}

void span_settle(struct cache *cache, struct span *span, enum span_state state) {
    if (span->before && span->before->state == state)
        absorb(cache, span, span->before);
    if (span->after && span->after->state == state)
        absorb(cache, span, span->after);
    span->state = state;
    span->key = state == SPAN_IDLE ? span->bytes : 0;
    if (cache->ties == TIES_BY_SPAN_AGE)
        span->rank = state == SPAN_IDLE ? span->birth : 0;
    span->idle_since = cache->searches;
    spans_insert(set_of(span), span);
}
