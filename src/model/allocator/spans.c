#include "model/allocator/spans.h"

#include <stddef.h>

static bool precedes(const struct span *a, const struct span *b) {
    if (a->key != b->key)
        return a->key < b->key;
    if (a->rank != b->rank)
        return a->rank < b->rank;
    return a->segment != b->segment ? a->segment < b->segment : a->offset < b->offset;
}

void spans_insert(struct span **set, struct span *span) {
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

void spans_remove(struct span **set, struct span *span) {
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

struct span *spans_from(struct span *set, uint64_t key) {
    struct span *found = NULL;
    for (; set; set = set->key >= key ? set->left : set->right)
        found = set->key >= key ? set : found;
    return found;
}

struct span *spans_next(struct span *set, const struct span *span) {
    struct span *found = NULL;
    for (; set; set = found == set ? set->left : set->right)
        found = precedes(span, set) ? set : found;
    return found;
}

struct span *spans_last(struct span *set) {
    while (set && set->right)
        set = set->right;
    return set;
}
