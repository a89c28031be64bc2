#include "model/allocator/spans.h"

#include <stddef.h>

/* Sixteen bins for each doubling, from 512 bytes. */
enum { LEAST_KEY_BITS = 9, BIN_BITS = 4 };

static unsigned bin_of(uint64_t key) {
    if (key >> LEAST_KEY_BITS == 0)
        return 0;
    unsigned top = 63 - (unsigned)__builtin_clzll(key);
    unsigned bin =
        (top - LEAST_KEY_BITS) << BIN_BITS | (key >> (top - BIN_BITS) & ((1 << BIN_BITS) - 1));
    return bin < BINS ? bin : BINS - 1;
}

static bool precedes(const struct span *a, const struct span *b) {
    if (a->key != b->key)
        return a->key < b->key;
    if (a->rank != b->rank)
        return a->rank < b->rank;
    return a->segment != b->segment ? a->segment < b->segment : a->offset < b->offset;
}

static void treap_insert(struct span **set, struct span *span) {
    while (*set && (*set)->priority > span->priority)
        set = precedes(span, *set) ? &(*set)->left : &(*set)->right;
    struct span *rest = *set, **left = &span->left, **right = &span->right;
    while (rest) {
        if (precedes(rest, span)) {
            *left = rest;
            left = &rest->right;
            rest = rest->right;
        } else {
            *right = rest;
            right = &rest->left;
            rest = rest->left;
        }
    }
    *left = *right = NULL;
    *set = span;
}

static void treap_remove(struct span **set, struct span *span) {
    while (*set != span)
        set = precedes(span, *set) ? &(*set)->left : &(*set)->right;
    struct span *left = span->left, *right = span->right;
    while (left && right) {
        if (left->priority > right->priority) {
            *set = left;
            set = &left->right;
            left = left->right;
        } else {
            *set = right;
            set = &right->left;
            right = right->left;
        }
    }
    *set = left ?: right;
}

void spans_insert(struct spans *set, struct span *span) {
    span->bin = bin_of(span->key);
    set->filled[span->bin / 64] |= 1ULL << span->bin % 64;
    treap_insert(&set->bins[span->bin], span);
}

void spans_remove(struct spans *set, struct span *span) {
    treap_remove(&set->bins[span->bin], span);
    set->filled[span->bin / 64] &= ~((uint64_t)!set->bins[span->bin] << span->bin % 64);
}

static struct span *first_after_bin(const struct spans *set, unsigned bin) {
    unsigned word = bin / 64;
    uint64_t filled = set->filled[word] & (~1ULL << bin % 64);
    while (!filled && ++word < BIN_WORDS)
        filled = set->filled[word];
    struct span *span = filled ? set->bins[word * 64 + (unsigned)__builtin_ctzll(filled)] : NULL;
    while (span && span->left)
        span = span->left;
    return span;
}

struct span *spans_from(const struct spans *set, uint64_t key) {
    unsigned bin = bin_of(key);
    struct span *found = NULL;
    for (struct span *node = set->bins[bin]; node; node = found == node ? node->left : node->right)
        found = node->key >= key ? node : found;
    return found ?: first_after_bin(set, bin);
}

struct span *spans_next(const struct spans *set, const struct span *span) {
    struct span *found = NULL;
    for (struct span *node = set->bins[span->bin]; node;
         node = found == node ? node->left : node->right)
        found = precedes(span, node) ? node : found;
    return found ?: first_after_bin(set, span->bin);
}

struct span *spans_last(const struct spans *set) {
    struct span *span = NULL;
    for (unsigned bin = BINS; !span && bin-- > 0;)
        span = set->bins[bin];
    while (span && span->right)
        span = span->right;
    return span;
}
