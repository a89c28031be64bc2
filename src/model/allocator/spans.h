/* The pieces into which the model cuts its segments, and ordered sets of them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum span_state { SPAN_IDLE, SPAN_IN_USE, SPAN_UNMAPPED };

struct span {
    /* The order in a set. Unmapped spans are not ordered by size, so their `key` is 0. */
    uint64_t key, rank, segment, offset;
    struct span *left, *right;
    uint32_t priority, bin;

    enum span_state state;
    uint64_t bytes;
    struct span *before, *after; /* in the same segment */
    struct shelf *shelf;
    uint64_t birth;
    uint64_t idle_since; /* counted in searches */
};

enum { BIN_WORDS = 8, BINS = 64 * BIN_WORDS };

/* Each bin holds a narrow range of keys, as a treap. The spans are its nodes, so that no request
 * calls malloc. All zero is the empty set. */
struct spans {
    uint64_t filled[BIN_WORDS];
    struct span *bins[BINS];
};

void spans_insert(struct spans *set, struct span *span);
void spans_remove(struct spans *set, struct span *span);

/* These return NULL if there is no such span. */
struct span *spans_from(const struct spans *set, uint64_t key);
struct span *spans_next(const struct spans *set, const struct span *span);
struct span *spans_last(const struct spans *set);
