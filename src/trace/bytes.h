#pragma once

#include <stddef.h>
#include <stdint.h>

struct trace_bytes {
    const uint8_t *data;
    size_t length;
};

/* Takes the first number off bytes that are known to be sound. It is 0 if there are none left. */
static inline uint64_t trace_take_number(struct trace_bytes *bytes) {
    uint64_t value = 0;
    for (unsigned shift = 0; bytes->length && shift < 64; shift += 7) {
        uint8_t byte = *bytes->data++;
        bytes->length--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

/* Undoes difference_as_number. */
static inline uint64_t trace_unfolded(uint64_t folded) {
    return (folded >> 1) ^ (0 - (folded & 1));
}
