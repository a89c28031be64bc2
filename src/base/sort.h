/* Sorts a GArray of structs by one uint64_t member. Equal elements keep their order. */
#pragma once

#include "base/numbers.h"

#include <glib.h>
#include <stddef.h>

static inline int member_ascending(const void *left, const void *right, void *offset) {
    return ascending(G_STRUCT_MEMBER(uint64_t, left, GPOINTER_TO_SIZE(offset)),
                     G_STRUCT_MEMBER(uint64_t, right, GPOINTER_TO_SIZE(offset)));
}

static inline int member_descending(const void *left, const void *right, void *offset) {
    return -member_ascending(left, right, offset);
}

/* A member of another type does not compile. */
#define NUMBER_OFFSET(type, name) _Generic(((type *)0)->name, uint64_t : offsetof(type, name))

/* `order` is ascending or descending. */
#define SORT_BY(type, name, order, array)                                                          \
    g_array_sort_with_data(array, member_##order, GSIZE_TO_POINTER(NUMBER_OFFSET(type, name)))

/* Ascending, for a GPtrArray. It takes linear time, and visits each struct only once: a comparison
 * of two among very many would wait for memory each time. */
#define SORT_POINTERS_BY(type, name, array)                                                        \
    sort_pointers_by_number(array, NUMBER_OFFSET(type, name))
void sort_pointers_by_number(GPtrArray *array, size_t offset);
