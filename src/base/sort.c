#include "base/sort.h"

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

struct keyed {
    uint64_t key;
    void *pointer;
};

static void sort_by_digit(const struct keyed *from, struct keyed *to, guint count, int shift) {
    guint next[DIGITS + 1] = {0};
    for (guint i = 0; i < count; i++)
        next[(from[i].key >> shift) % DIGITS + 1]++;
    for (int digit = 0; digit < DIGITS; digit++)
        next[digit + 1] += next[digit];
    for (guint i = 0; i < count; i++)
        to[next[(from[i].key >> shift) % DIGITS]++] = from[i];
}

void sort_pointers_by_number(GPtrArray *array, size_t offset) {
    guint count = array->len;
    struct keyed *room = g_new0(struct keyed, 2 * (size_t)count + 1);
    struct keyed *sorted = room, *spare = room + count;
    uint64_t varying = 0;
    bool is_sorted = true;
    for (guint i = 0; i < count; i++) {
        sorted[i] =
            (struct keyed){G_STRUCT_MEMBER(uint64_t, array->pdata[i], offset), array->pdata[i]};
        varying |= sorted[i].key ^ sorted[0].key;
        is_sorted &= i == 0 || sorted[i - 1].key <= sorted[i].key;
    }
    for (int shift = 0; !is_sorted && shift < 64; shift += DIGIT_BITS) {
        if ((varying >> shift) % DIGITS == 0)
            continue;
        sort_by_digit(sorted, spare, count, shift);
        struct keyed *used = sorted;
        sorted = spare;
        spare = used;
    }
    for (guint i = 0; i < count; i++)
        array->pdata[i] = sorted[i].pointer;
    g_free(room);
}
