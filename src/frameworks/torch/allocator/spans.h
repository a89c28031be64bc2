/* The pieces into which the model cuts its segments, and ordered sets of them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum span_state { SPAN_IDLE, SPAN_IN_USE, SPAN_UNMAPPED };

struct span {
    /* The order in a set. Unmapped spans are not ordered by size, so their `key` is 0. */
    uint64_t key, rank, segment, offset;
    uint64_t base; /* its segment's address */
    struct span *left, *right;
    struct span **link; /* what points to it, so that it is removed without a search */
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

/* Sixteen bins for each doubling, from 512 bytes. */
static inline unsigned spans_bin_of(uint64_t key) {
    enum { LEAST_KEY_BITS = 9, BIN_BITS = 4 };
    if (key >> LEAST_KEY_BITS == 0)
        return 0;
    unsigned top = 63 - (unsigned)__builtin_clzll(key);
    unsigned bin =
        (top - LEAST_KEY_BITS) << BIN_BITS | (key >> (top - BIN_BITS) & ((1 << BIN_BITS) - 1));
    return bin < BINS ? bin : BINS - 1;
}

/* Most spans are alone in their bins, and need neither of these. */
void treap_insert(struct span **root, struct span *span);
void treap_remove(struct span *span);

static inline void spans_insert(struct spans *set, struct span *span) {
    unsigned bin = span->bin = spans_bin_of(span->key);
    if (set->bins[bin]) {
        treap_insert(&set->bins[bin], span);
        return;
    }
    span->left = span->right = NULL;
    span->link = &set->bins[bin];
    set->bins[bin] = span;
    set->filled[bin / 64] |= 1ULL << bin % 64;
}

static inline void spans_remove(struct spans *set, struct span *span) {
    if ((uintptr_t)span->left | (uintptr_t)span->right) {
        treap_remove(span);
        return;
    }
    unsigned bin = span->bin;
    struct span **link = span->link;
    set->filled[bin / 64] &= ~((uint64_t)(link == &set->bins[bin]) << bin % 64);
    *link = NULL;
}

/* These return NULL if there is no such span. */
struct span *spans_from(const struct spans *set, uint64_t key);
struct span *spans_next(const struct spans *set, const struct span *span);
struct span *spans_last(const struct spans *set);
