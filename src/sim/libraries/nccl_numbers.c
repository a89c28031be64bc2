/* A long double holds every 64-bit integer exactly, so one routine serves all types. Floats of 16
 * bits are rounded towards zero, and those of 8 bits are not computed. */
#include "sim/libraries/nccl_numbers.h"

#include "sim/pages.h"

#include <stdint.h>
#include <string.h>
#include <sys/param.h>

union single {
    float value;
    uint32_t bits;
};

/* A half's fields, moved to a float's places, read as its value divided by this. */
static const float HALF_SCALE = 0x1p112F;
enum { HALF_SIGN = 0x8000, HALF_INFINITY = 0x7c00, HALF_SHIFT = 13, SINGLE_INFINITY = 0x7f800000 };

static float from_half(uint16_t half) {
    uint32_t magnitude = half & ~(uint32_t)HALF_SIGN;
    union single single = {.bits = magnitude << HALF_SHIFT |
                                   (magnitude >= HALF_INFINITY ? SINGLE_INFINITY : 0)};
    return single.value * (half & HALF_SIGN ? -HALF_SCALE : HALF_SCALE);
}

static uint16_t to_half(float value) {
    union single single = {.value = __builtin_fabsf(value) / HALF_SCALE};
    uint32_t magnitude =
        __builtin_isnan(value) ? HALF_SIGN - 1 : MIN(single.bits >> HALF_SHIFT, HALF_INFINITY);
    return (uint16_t)(magnitude | (value < 0 ? HALF_SIGN : 0));
}

size_t number_bytes(enum nccl_type type) {
    static const uint8_t bytes[NCCL_TYPE_COUNT] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
    return bytes[type];
}

long double number_at(const void *numbers, size_t index, enum nccl_type type) {
    switch (type) {
    case NCCL_INT8:
        return ((const int8_t *)numbers)[index];
    case NCCL_UINT8:
        return ((const uint8_t *)numbers)[index];
    case NCCL_INT32:
        return ((const int32_t *)numbers)[index];
    case NCCL_UINT32:
        return ((const uint32_t *)numbers)[index];
    case NCCL_INT64:
        return ((const int64_t *)numbers)[index];
    case NCCL_UINT64:
        return ((const uint64_t *)numbers)[index];
    case NCCL_FLOAT16:
        return from_half(((const uint16_t *)numbers)[index]);
    case NCCL_FLOAT32:
        return ((const float *)numbers)[index];
    case NCCL_FLOAT64:
        return ((const double *)numbers)[index];
    case NCCL_BFLOAT16:
        return (union single){.bits = (uint32_t)((const uint16_t *)numbers)[index] << 16}.value;
    default:
        return 0;
    }
}

static void set_number(void *numbers, size_t index, enum nccl_type type, long double value) {
    if (type <= NCCL_UINT64) {
        /* Integers wrap, and their low bytes come first. */
        __int128 whole = (__int128)value;
        memcpy((char *)numbers + index * number_bytes(type), &whole, number_bytes(type));
    } else if (type == NCCL_FLOAT16) {
        ((uint16_t *)numbers)[index] = to_half((float)value);
    } else if (type == NCCL_BFLOAT16) {
        ((uint16_t *)numbers)[index] = (uint16_t)((union single){.value = (float)value}.bits >> 16);
    } else if (type == NCCL_FLOAT32) {
        ((float *)numbers)[index] = (float)value;
    } else if (type == NCCL_FLOAT64) {
        ((double *)numbers)[index] = (double)value;
    }
}

static long double combined(long double a, long double b, enum nccl_operation operation) {
    switch (operation) {
    case NCCL_PRODUCT:
        return a * b;
    case NCCL_MAX:
        return MAX(a, b);
    case NCCL_MIN:
        return MIN(a, b);
    default:
        return a + b;
    }
}

void numbers_combine(void *into, const void *others, size_t count, enum nccl_type type,
                     enum nccl_operation operation) {
    if (pages_are_clear(others, count * number_bytes(type)) &&
        pages_are_clear(into, count * number_bytes(type)))
        return; /* most gradients, on a card that computes nothing */
    for (size_t i = 0; i < count; i++)
        set_number(into, i, type,
                   combined(number_at(into, i, type), number_at(others, i, type), operation));
}

void numbers_scale(void *numbers, size_t count, enum nccl_type type, long double factor,
                   int divisor) {
    if (pages_are_clear(numbers, count * number_bytes(type)))
        return;
    for (size_t i = 0; i < count; i++)
        set_number(numbers, i, type, number_at(numbers, i, type) * factor / divisor);
}
