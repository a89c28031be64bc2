#include "record/feeds/xla/shapes.h"

#include "record/feeds/xla/plugin.h"

#include <limits.h>
#include <sys/param.h>

/* By PJRT's numbers, with JAX's names. Integers of under a byte are packed on a card, and have
 * XLA's names, since in a trace int4 is PyTorch's, which takes a byte. */
static const struct {
    const char *name;
    unsigned bits;
} types[] = {
    [1] = {"bool", 8},
    [2] = {"int8", 8},
    [3] = {"int16", 16},
    [4] = {"int32", 32},
    [5] = {"int64", 64},
    [6] = {"uint8", 8},
    [7] = {"uint16", 16},
    [8] = {"uint32", 32},
    [9] = {"uint64", 64},
    [10] = {"float16", 16},
    [11] = {"float32", 32},
    [12] = {"float64", 64},
    [13] = {"bfloat16", 16},
    [14] = {"complex64", 64},
    [15] = {"complex128", 128},
    [16] = {"float8_e5m2", 8},
    [17] = {"float8_e4m3fn", 8},
    [18] = {"float8_e4m3b11fnuz", 8},
    [19] = {"float8_e5m2fnuz", 8},
    [20] = {"float8_e4m3fnuz", 8},
    [21] = {"s4", 4},
    [22] = {"u4", 4},
    [24] = {"s2", 2},
    [25] = {"u2", 2},
    [26] = {"float8_e4m3", 8},
    [27] = {"float8_e3m4", 8},
    [28] = {"float8_e8m0fnu", 8},
    [29] = {"float4_e2m1fn", 4},
    [30] = {"s1", 1},
    [31] = {"u1", 1},
};

struct array_shape array_shape(int type, const int64_t *sizes, size_t rank) {
    if ((size_t)type >= sizeof types / sizeof *types)
        return (struct array_shape){0};
    uint64_t bits = types[type].bits, likeness = (uint64_t)type;
    for (size_t i = 0; i < rank; i++) {
        if (__builtin_mul_overflow(bits, sizes[i], &bits))
            return (struct array_shape){0};
        likeness = (likeness ^ (uint64_t)sizes[i] << CHAR_BIT) * 0x9e3779b97f4a7c15;
    }
    return (struct array_shape){
        {types[type].name, (const size_t *)sizes, rank}, howmany(bits, CHAR_BIT), likeness};
}

struct array_shape array_shape_of(pjrt_buffer *buffer) {
    struct pjrt_Buffer_Dimensions dimensions = ASK(Buffer_Dimensions, .buffer = buffer);
    return array_shape(ASK(Buffer_ElementType, .buffer = buffer).type, dimensions.sizes,
                       dimensions.rank);
}
