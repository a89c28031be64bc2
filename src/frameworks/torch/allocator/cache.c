#include "frameworks/torch/allocator/cache.h"

#include "base/for_each.h"

enum {
    LARGE_SEGMENT = 20 << 20,
    OWN_SEGMENT_FROM = 10 << 20,
    FIRST_INTERVAL_BITS = 21, /* as many as 1 MiB has */
    SPANS_PER_ARENA = 256,
};

struct cache *cache_new(const struct allocator_settings *settings, uint64_t capacity,
                        enum tie_break ties) {
    struct cache *cache = g_new(struct cache, 1);
    *cache = (struct cache){
        .ties = ties,
        .settings = *settings,
        .rounds_coarsely = allocator_settings_round_coarsely(settings),
        .capacity = capacity,
        .cap =
            settings->fraction > 0 ? (uint64_t)(settings->fraction * (double)capacity) : UINT64_MAX,
        .shelves = g_ptr_array_new_with_free_func(g_free),
        .shelves_by_stream = {g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)},
        .arenas = g_ptr_array_new_with_free_func(g_free)};
    cache->settings.max_split = settings->max_split ?: UINT64_MAX;
    cache->settings.large_segment = settings->large_segment ?: LARGE_SEGMENT;
    cache->settings.max_non_split_rounding =
        settings->max_non_split_rounding ?: cache->settings.large_segment;
    return cache;
}

void cache_free(struct cache *cache) {
    g_ptr_array_unref(cache->shelves);
    g_hash_table_unref(cache->shelves_by_stream[0]);
    g_hash_table_unref(cache->shelves_by_stream[1]);
    g_ptr_array_unref(cache->arenas);
    g_free(cache);
}

uint64_t cache_rounding_step(const struct cache *cache, uint64_t bytes) {
    unsigned bits = g_bit_storage(bytes);
    uint64_t divisions =
        cache->settings
            .divisions[MIN(bytes_less(bits, FIRST_INTERVAL_BITS), ROUNDING_INTERVALS - 1)];
    return divisions && bytes > LEAST_BLOCK * divisions ? (1ULL << (bits - 1)) / divisions
                                                        : LEAST_BLOCK;
}

static uint64_t rounded_request(const struct cache *cache, uint64_t bytes) {
    /* A power of two. */
    uint64_t step = cache->rounds_coarsely ? cache_rounding_step(cache, bytes) : LEAST_BLOCK;
    return (MAX(bytes, 1) + step - 1) & -step;
}

uint64_t cache_page_bytes(const struct cache *cache, bool small) {
    return small ? SMALL_SEGMENT : cache->settings.large_segment;
}

uint64_t cache_segment_bytes(const struct cache *cache, uint64_t rounded) {
    return rounded < OWN_SEGMENT_FROM ? cache_page_bytes(cache, rounded <= SMALL_REQUEST)
                                      : round_up(rounded, SMALL_SEGMENT);
}

/* Cutting and joining spans. One is loose while it is in no set, as those in use are. */

static void recycle(struct cache *cache, struct span *span) {
    span->after = cache->spare;
    cache->spare = span;
}

static void add_arena(struct cache *cache) {
    struct span *arena = g_new0(struct span, SPANS_PER_ARENA);
    g_ptr_array_add(cache->arenas, arena);
    for (size_t i = 0; i < SPANS_PER_ARENA; i++) {
        arena[i].priority = cache->random = cache->random * 1664525 + 1013904223;
        recycle(cache, arena + i);
    }
}

/* It is loose, and has nothing else but its priority. */
static inline struct span *span_new(struct cache *cache) {
    if (!cache->spare)
        add_arena(cache);
    struct span *span = cache->spare;
    cache->spare = span->after;
    span->state = SPAN_IN_USE;
    return span;
}

static struct span *segment_new(struct cache *cache, struct shelf *shelf,
                                const struct cache_request *request, uint64_t bytes) {
    /* An unknown address is taken to lie below the last one, as mmap hands them out. */
    cache->last_address = request->address ?: cache->last_address - 1;
    cache->births++;
    struct span *span = span_new(cache);
    *span = (struct span){.base = cache->last_address,
                          .segment = cache->births,
                          .priority = span->priority,
                          .birth = cache->births,
                          .state = SPAN_IN_USE,
                          .bytes = bytes,
                          .shelf = shelf};
    return span;
}

static struct spans *set_of(const struct span *span) {
    return span->state == SPAN_IDLE ? &span->shelf->idle : &span->shelf->unmapped;
}

static void span_loosen(struct span *span) {
    spans_remove(set_of(span), span);
    span->state = SPAN_IN_USE;
}

static void count_reserved(struct cache *cache, struct shelf *shelf, uint64_t change) {
    shelf->reserved += change;
    shelf->peak = MAX(shelf->peak, shelf->reserved);
    cache->reserved += change;
    cache->peak = MAX(cache->peak, cache->reserved);
}

static void segment_drop(struct cache *cache, struct span *whole) {
    if (whole->state == SPAN_IDLE)
        count_reserved(cache, whole->shelf, -whole->bytes);
    span_loosen(whole);
    recycle(cache, whole);
}

static bool span_is_whole(const struct span *span) { return !span->before && !span->after; }

/* Of the parts of a cut span, one keeps its age. This marks the others. */
static struct span *span_renew(struct cache *cache, struct span *loose) {
    loose->birth = ++cache->births;
    return loose;
}

/* Cuts a loose span after `bytes`, and returns the rest. */
static struct span *span_cut(struct cache *cache, struct span *span, uint64_t bytes) {
    struct span *rest = span_new(cache);
    rest->base = span->base;
    rest->segment = span->segment;
    rest->offset = span->offset + bytes;
    rest->bytes = span->bytes - bytes;
    rest->shelf = span->shelf;
    rest->birth = span->birth;
    rest->before = span;
    rest->after = span->after;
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

/* Puts a loose span into the set of `state`, joined with its neighbours of that state. Loose
 * spans count as in use, so they are never joined. */
static void span_settle(struct cache *cache, struct span *span, enum span_state state) {
    if (span->before && span->before->state == state)
        absorb(cache, span, span->before);
    if (span->after && span->after->state == state)
        absorb(cache, span, span->after);
    span->state = state;
    span->key = state == SPAN_IDLE ? span->bytes : 0;
    /* In every release, unmapped spans go by address. */
    if (state != SPAN_IDLE || cache->ties == TIES_BY_ADDRESS)
        span->rank = span->base;
    else
        span->rank = cache->ties == TIES_BY_SPAN_AGE ? span->birth : 0;
    span->idle_since = cache->searches;
    spans_insert(set_of(span), span);
}

/* Loosens the first `bytes` of an idle span. Any rest stays idle. This and the next are most of a
 * replay, so each is compiled as one piece. */
__attribute__((flatten)) static void span_hand_out(struct cache *cache, struct span *idle,
                                                   uint64_t bytes) {
    span_loosen(idle);
    if (bytes == idle->bytes)
        return;
    span_settle(cache, span_cut(cache, idle, bytes), SPAN_IDLE);
    span_renew(cache, idle);
}

__attribute__((flatten)) void cache_give_back(struct cache *cache, struct span *span) {
    span_settle(cache, span, SPAN_IDLE);
}

/* Expandable segments: long ranges, with pages mapped only where they are needed. */

static bool is(const struct span *span, enum span_state state) {
    return span && span->state == state;
}

static uint64_t reach(const struct span *span) {
    return span->bytes + (is(span->after, SPAN_UNMAPPED) ? span->after->bytes : 0);
}

/* A span that can grow counts as that large, so the segment's tail is used last. */
static struct span *expandable_best_fit(struct span *first_fit) {
    struct span *best = first_fit, *next = NULL;
    while (is(best->after, SPAN_UNMAPPED) && (next = spans_next(&best->shelf->idle, best)) &&
           reach(next) < reach(best))
        best = next;
    return best;
}

/* The bytes to map for a block that begins at `span`, or UINT64_MAX if one in use is in the way. */
static uint64_t growth_from(const struct span *span, uint64_t bytes, uint64_t page) {
    uint64_t growth = 0;
    for (; bytes && span && span->state != SPAN_IN_USE; span = span->after) {
        if (span->state == SPAN_UNMAPPED)
            growth += MIN(span->bytes, round_up(bytes, page));
        bytes = bytes_less(bytes, span->bytes);
    }
    return bytes ? UINT64_MAX : growth;
}

static struct span *lowest_start(const struct shelf *shelf, uint64_t bytes, uint64_t page) {
    for (struct span *gap = spans_from(&shelf->unmapped, 0); gap;
         gap = spans_next(&shelf->unmapped, gap)) {
        struct span *start = is(gap->before, SPAN_IDLE) ? gap->before : gap;
        if (growth_from(start, bytes, page) != UINT64_MAX)
            return start;
    }
    return NULL;
}

static struct span *map(struct cache *cache, struct span *gap, uint64_t bytes) {
    span_loosen(gap);
    if (bytes < gap->bytes)
        span_settle(cache, span_renew(cache, span_cut(cache, gap, bytes)), SPAN_UNMAPPED);
    count_reserved(cache, gap->shelf, bytes);
    span_settle(cache, gap, SPAN_IDLE);
    return gap;
}

/* Returns an idle span of at least `bytes`. */
static struct span *expandable_grow(struct cache *cache, struct shelf *shelf,
                                    const struct cache_request *request, uint64_t bytes,
                                    uint64_t *shortfall) {
    uint64_t page = cache_page_bytes(cache, shelf->small);
    struct span *span = lowest_start(shelf, bytes, page);
    *shortfall = bytes_less(cache->reserved +
                                (span ? growth_from(span, bytes, page) : round_up(bytes, page)),
                            request->room);
    if (!span) {
        if (*shortfall)
            return NULL;
        uint64_t addresses = MAX(cache->capacity + cache->capacity / 8, bytes);
        span = segment_new(cache, shelf, request, round_up(addresses, page));
        span_settle(cache, span, SPAN_UNMAPPED);
    }
    /* Gaps are mapped one by one, and stay mapped if a later one is refused. */
    while (span->state == SPAN_UNMAPPED || span->bytes < bytes) {
        struct span *gap = span->state == SPAN_UNMAPPED ? span : span->after;
        uint64_t lacking = gap == span ? bytes : bytes - span->bytes;
        uint64_t growth = MIN(gap->bytes, round_up(lacking, page));
        if (cache->reserved + growth > request->room)
            return NULL;
        span = map(cache, gap, growth);
    }
    return span;
}

/* The whole pages in an idle span. */
static uint64_t expandable_releasable(const struct cache *cache, const struct span *span) {
    uint64_t page = cache_page_bytes(cache, span->shelf->small);
    return bytes_less((span->offset + span->bytes) / page * page, round_up(span->offset, page));
}

static void expandable_unmap(struct cache *cache, struct span *span) {
    uint64_t bytes = expandable_releasable(cache, span);
    if (!bytes)
        return;
    uint64_t page = cache_page_bytes(cache, span->shelf->small);
    uint64_t lead = round_up(span->offset, page) - span->offset;
    span_loosen(span);
    struct span *pages = lead ? span_cut(cache, span, lead) : span;
    if (lead)
        span_settle(cache, span_renew(cache, span), SPAN_IDLE);
    if (bytes < pages->bytes)
        span_settle(cache, span_renew(cache, span_cut(cache, pages, bytes)), SPAN_IDLE);
    count_reserved(cache, pages->shelf, -bytes);
    span_settle(cache, pages, SPAN_UNMAPPED);
    if (span_is_whole(pages))
        segment_drop(cache, pages);
}

/* The three ways in which memory goes back to the driver. */

static uint64_t releasable(const struct cache *cache, const struct span *span) {
    if (cache->settings.expandable)
        return expandable_releasable(cache, span);
    return span_is_whole(span) ? span->bytes : 0;
}

/* No span under the smallest segment can hold a whole page or segment. */
static struct span *first_candidate(const struct shelf *shelf) {
    return shelf->survives_flush ? NULL : spans_from(&shelf->idle, SMALL_SEGMENT);
}

uint64_t cache_releasable(const struct cache *cache, const struct shelf *shelf) {
    uint64_t bytes = 0;
    for (struct span *span = first_candidate(shelf); span; span = spans_next(&shelf->idle, span))
        bytes += releasable(cache, span);
    return bytes;
}

void cache_flush(struct cache *cache) {
    FOR_EACH(struct shelf, shelf, cache->shelves) {
        for (struct span *span = first_candidate(shelf), *next = NULL; span; span = next) {
            next = spans_next(&shelf->idle, span);
            if (cache->settings.expandable)
                expandable_unmap(cache, span);
            else if (span_is_whole(span))
                segment_drop(cache, span);
        }
    }
}

/* The smallest oversize segment that is enough, or else the largest ones until they are.
 * Returns whether it released enough to try again. */
static bool release_oversize(struct cache *cache, struct shelf *shelf, uint64_t bytes) {
    if (cache->settings.expandable || shelf->survives_flush)
        return false;
    uint64_t wanted = MAX(bytes, cache->settings.max_split), released = 0;
    struct span *span = spans_from(&shelf->idle, wanted) ?: spans_last(&shelf->idle);
    for (; released < wanted && span && span->bytes >= cache->settings.max_split &&
           span_is_whole(span);
         span = spans_last(&shelf->idle)) {
        released += span->bytes;
        segment_drop(cache, span);
    }
    return released >= wanted;
}

static uint64_t threshold_bytes(const struct cache *cache) {
    return (uint64_t)(cache->settings.collection_threshold * (double)cache->cap);
}

/* PyTorch ignores the threshold unless a fraction is set. */
static bool is_over_threshold(const struct cache *cache) {
    return cache->settings.fraction > 0 && cache->settings.collection_threshold > 0 &&
           !cache->settings.expandable && cache->reserved > threshold_bytes(cache);
}

static GPtrArray *idle_large_segments(const struct cache *cache) {
    GPtrArray *segments = g_ptr_array_new();
    FOR_EACH(const struct shelf, shelf, cache->shelves)
        for (struct span *span = shelf->small ? NULL : first_candidate(shelf); span;
             span = spans_next(&shelf->idle, span))
            if (span_is_whole(span))
                g_ptr_array_add(segments, span);
    return segments;
}

/* Each round releases every segment that has been idle for at least the average time. */
static void collect_garbage(struct cache *cache) {
    g_autoptr(GPtrArray) segments = idle_large_segments(cache);
    while (segments->len && is_over_threshold(cache)) {
        uint64_t total_age = 0, count = segments->len;
        for (guint i = 0; i < count; i++)
            total_age += cache->searches - ((struct span *)segments->pdata[i])->idle_since;
        for (guint i = segments->len; i-- > 0;)
            if ((cache->searches - ((struct span *)segments->pdata[i])->idle_since) * count >=
                total_age)
                segment_drop(cache, g_ptr_array_remove_index_fast(segments, i));
    }
}

/* Serving a request. */

static struct shelf *find_shelf(struct cache *cache, const struct cache_request *request,
                                bool small) {
    uint64_t stream = request->stream;
    struct shelf *shelf =
        g_hash_table_lookup(cache->shelves_by_stream[small], GSIZE_TO_POINTER(stream));
    if (!shelf) {
        shelf = g_new(struct shelf, 1);
        *shelf =
            (struct shelf){.stream = stream, .small = small, .survives_flush = request->is_private};
        g_ptr_array_add(cache->shelves, shelf);
        g_hash_table_insert(cache->shelves_by_stream[small], GSIZE_TO_POINTER(stream), shelf);
    }
    return cache->last_shelf[small] = shelf;
}

static inline struct shelf *shelf_for(struct cache *cache, const struct cache_request *request,
                                      uint64_t rounded) {
    bool small = rounded <= SMALL_REQUEST;
    struct shelf *last = cache->last_shelf[small];
    return last && last->stream == request->stream ? last : find_shelf(cache, request, small);
}

static inline struct span *best_fit(const struct cache *cache, const struct shelf *shelf,
                                    uint64_t bytes) {
    const struct allocator_settings *settings = &cache->settings;
    struct span *span = spans_from(&shelf->idle, bytes);
    if (span && settings->expandable)
        span = expandable_best_fit(span);
    /* An oversize span is kept for a request that nearly fills it. */
    uint64_t too_large = bytes < settings->max_split ? settings->max_split
                                                     : bytes + settings->max_non_split_rounding;
    return span && span->bytes < too_large ? span : NULL;
}

/* The cap is checked against a whole new segment, even where an expandable one needs less. */
static uint64_t over_cap(const struct cache *cache, uint64_t bytes) {
    return bytes_less(cache->custom + cache->reserved + cache_segment_bytes(cache, bytes),
                      cache->cap);
}

static struct span *grow(struct cache *cache, struct shelf *shelf,
                         const struct cache_request *request, uint64_t bytes, uint64_t *shortfall) {
    uint64_t segment_bytes = cache_segment_bytes(cache, bytes);
    if (cache->settings.expandable && !over_cap(cache, bytes))
        return expandable_grow(cache, shelf, request, bytes, shortfall);
    *shortfall = over_cap(cache, bytes);
    if (!cache->settings.expandable)
        *shortfall = MAX(*shortfall, bytes_less(cache->reserved + segment_bytes, request->room));
    if (*shortfall)
        return NULL;
    struct span *span = segment_new(cache, shelf, request, segment_bytes);
    count_reserved(cache, shelf, segment_bytes);
    span_settle(cache, span, SPAN_IDLE);
    return span;
}

__attribute__((noinline)) static struct span *make_room(struct cache *cache, struct shelf *shelf,
                                                        const struct cache_request *request,
                                                        uint64_t bytes, uint64_t *shortfall) {
    if (is_over_threshold(cache))
        collect_garbage(cache);
    struct span *span = grow(cache, shelf, request, bytes, shortfall);
    if (!span && release_oversize(cache, shelf, bytes))
        span = grow(cache, shelf, request, bytes, shortfall);
    if (span)
        return span;
    cache->retries++;
    cache_flush(cache);
    return grow(cache, shelf, request, bytes, shortfall);
}

static bool should_split(const struct cache *cache, const struct span *span, uint64_t bytes) {
    if (span->shelf->small || cache->settings.expandable)
        return span->bytes - bytes >= LEAST_BLOCK;
    return bytes < cache->settings.max_split && span->bytes - bytes > SMALL_REQUEST;
}

struct span *cache_take(struct cache *cache, const struct cache_request *request,
                        uint64_t *shortfall) {
    uint64_t bytes = rounded_request(cache, request->bytes);
    struct shelf *shelf = shelf_for(cache, request, bytes);
    cache->searches += !shelf->small;
    struct span *span =
        best_fit(cache, shelf, bytes) ?: make_room(cache, shelf, request, bytes, shortfall);
    if (span)
        span_hand_out(cache, span, should_split(cache, span, bytes) ? bytes : span->bytes);
    return span;
}

bool cache_would_trim(struct cache *cache, const struct cache_request *request) {
    uint64_t bytes = rounded_request(cache, request->bytes);
    return !best_fit(cache, shelf_for(cache, request, bytes), bytes) &&
           (over_cap(cache, bytes) || is_over_threshold(cache));
}
