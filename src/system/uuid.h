#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { UUID_BYTES = 16, UUID_TEXT_SIZE = sizeof "GPU-01234567-0123-0123-0123-0123456789ab" };

/* As nvidia-smi and NVML spell it. */
static inline void uuid_format(const uint8_t bytes[UUID_BYTES], char text[UUID_TEXT_SIZE]) {
    int length = snprintf(text, UUID_TEXT_SIZE, "GPU");
    for (int i = 0; i < UUID_BYTES; i++)
        length += snprintf(text + length, (size_t)(UUID_TEXT_SIZE - length), "%s%02x",
                           i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", bytes[i]);
}

/* The reverse, for text that uuid_format has made. */
static inline void uuid_parse(const char *text, uint8_t bytes[UUID_BYTES]) {
    text += sizeof "GPU" - 1;
    for (int i = 0; i < UUID_BYTES; i++, text += 2) {
        text += *text == '-';
        bytes[i] = (uint8_t)strtoul((char[]){text[0], text[1], '\0'}, NULL, 16);
    }
}
