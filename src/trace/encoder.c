#include "trace/encoder.h"

#include <stdlib.h>
#include <string.h>

bool encoder_grow(struct encoder *encoder, size_t bytes) {
    size_t capacity = 2 * (encoder->length + bytes);
    uint8_t *data = realloc(encoder->data, capacity);
    if (!data) {
        encoder->failed = true;
        return false;
    }
    encoder->data = data;
    encoder->capacity = capacity;
    return true;
}

void encode_raw(struct encoder *encoder, const void *data, size_t length) {
    if (length == 0 || !encoder_make_room(encoder, length))
        return;
    memcpy(encoder->data + encoder->length, data, length);
    encoder->length += length;
}

void encode_bytes(struct encoder *encoder, const void *data, size_t length) {
    encode_number(encoder, length);
    encode_raw(encoder, data, length);
}

void encode_string(struct encoder *encoder, const char *text) {
    encode_bytes(encoder, text, strlen(text));
}
