/* A loop over a GArray's elements, by address, or over a GPtrArray's:
 *
 *     FOR_EACH(const struct inventory, device, state->devices)
 *         total += device->ledger.free;
 */
#pragma once

#include <glib.h>

static inline void *element_in_array(const GArray *array, guint index, size_t size) {
    return array->data + index * size;
}

/* Among very many live blocks, a loop would otherwise wait for memory at each. */
static inline void *element_in_pointers(const GPtrArray *array, guint index, size_t size) {
    enum { AHEAD = 12, CACHE_LINE = 64 };
    if (index + AHEAD < array->len) {
        __builtin_prefetch(array->pdata[index + AHEAD]);
        __builtin_prefetch((void *)((guintptr)array->pdata[index + AHEAD] + CACHE_LINE));
    }
    return array->pdata[index];
}

#define ELEMENT(array, index, size)                                                                \
    _Generic((array), GPtrArray *: element_in_pointers, const GPtrArray *: element_in_pointers, \
        default: element_in_array)(array, index, size)

/* The outer loop runs once. It is there to declare the index, so `break` works as usual. */
#define FOR_EACH(type, item, array)                                                                \
    for (guint item##_index = 0, item##_once = 1; item##_once; item##_once = 0)                    \
        for (type *item = NULL; item##_index < (array)->len &&                                     \
                                (item = ELEMENT(array, item##_index, sizeof *item), 1);            \
             item##_index++)
