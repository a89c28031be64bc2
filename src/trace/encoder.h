/* Builds the fields of one record. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { VARINT_MAX_BYTES = 10 };

struct encoder {
    uint8_t *data;
    size_t length;
    size_t capacity;
    bool failed; /* out of memory: the fields are incomplete */
};

size_t varint_put(uint8_t *out, uint64_t value);

void encode_number(struct encoder *encoder, uint64_t value);
void encode_difference(struct encoder *encoder, uint64_t value, uint64_t previous);
void encode_raw(struct encoder *encoder, const void *data, size_t length);
void encode_bytes(struct encoder *encoder, const void *data, size_t length);
void encode_string(struct encoder *encoder, const char *text);
