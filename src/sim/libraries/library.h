/* What the stand-ins for NVIDIA's math libraries share. The libraries' headers are left out: an
 * enumeration is an int, zero is success, and arguments that are ignored need no types. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "sim/runtime/runtime.h"

#pragma GCC visibility push(hidden)

/* Declares an estimate, and gives it back. */
size_t allowed(const char *what, size_t bytes);

/* An object that holds nothing. It differs from every other, since programs use handles as keys. */
void *new_token(void);

/* Of the current device: 75 for compute capability 7.5. */
int card_capability(void);
int card_multiprocessors(void);

/* For a cudaDataType. A complex number counts as one element. */
size_t bytes_of_cuda_type(int type);

/* Stores zeros at an address on the card or the host. NULL is left alone. */
void clear_memory(void *address, size_t bytes);

#pragma GCC visibility pop

static inline size_t rounded_up(size_t value, size_t step) {
    return (value + step - 1) / step * step;
}

static inline size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

static inline size_t larger(size_t a, size_t b) { return a > b ? a : b; }

#define MAKES_TOKEN(name)                                                                          \
    int name(void **token) {                                                                       \
        *token = new_token();                                                                      \
        return 0;                                                                                  \
    }

/* Makes and destroys a zeroed `type`. `no_memory` is the library's status for a lack of RAM. */
#define MAKES_OBJECT(create, destroy, type, no_memory)                                             \
    int create(type **object) { return (*object = calloc(1, sizeof(type))) ? 0 : no_memory; }      \
    int destroy(type *object) {                                                                    \
        free(object);                                                                              \
        return 0;                                                                                  \
    }

/* A setting of an object that is only ever read back. */
#define KEEPS_SETTING(setter, getter, type, field)                                                 \
    int setter(type *object, __typeof__(object->field) value) {                                    \
        object->field = value;                                                                     \
        return 0;                                                                                  \
    }                                                                                              \
    int getter(const type *object, __typeof__(((type *)0)->field) *value) {                        \
        *value = object->field;                                                                    \
        return 0;                                                                                  \
    }

/* Calls `macro` with a routine's name for each type of number, and that type's size. */
#define REAL_TYPES(macro, prefix, routine) macro(prefix##S##routine, 4) macro(prefix##D##routine, 8)
#define COMPLEX_TYPES(macro, prefix, routine)                                                      \
    macro(prefix##C##routine, 8) macro(prefix##Z##routine, 16)
#define ALL_TYPES(macro, prefix, routine)                                                          \
    REAL_TYPES(macro, prefix, routine) COMPLEX_TYPES(macro, prefix, routine)
#define TYPED_SUCCEEDS(name, element_bytes) SUCCEEDS(name)

/* Declares `count` parameters that are integers or pointers, and are of no interest. Each takes one
 * register or one slot of the stack, whatever its size. `label` keeps two such runs apart. */
#define SKIP(count, label) SKIP_##count(label)
#define SKIP_1(label) void *label##1
#define SKIP_2(label) SKIP_1(label), void *label##2
#define SKIP_3(label) SKIP_2(label), void *label##3
#define SKIP_4(label) SKIP_3(label), void *label##4
#define SKIP_5(label) SKIP_4(label), void *label##5
#define SKIP_6(label) SKIP_5(label), void *label##6
#define SKIP_7(label) SKIP_6(label), void *label##7
#define SKIP_8(label) SKIP_7(label), void *label##8
#define SKIP_9(label) SKIP_8(label), void *label##9
#define SKIP_10(label) SKIP_9(label), void *label##10
#define SKIP_11(label) SKIP_10(label), void *label##11
#define SKIP_12(label) SKIP_11(label), void *label##12
#define SKIP_13(label) SKIP_12(label), void *label##13
#define SKIP_14(label) SKIP_13(label), void *label##14
#define SKIP_15(label) SKIP_14(label), void *label##15
#define SKIP_16(label) SKIP_15(label), void *label##16
#define SKIP_17(label) SKIP_16(label), void *label##17
#define SKIP_18(label) SKIP_17(label), void *label##18
#define SKIP_19(label) SKIP_18(label), void *label##19
#define SKIP_20(label) SKIP_19(label), void *label##20
#define SKIP_21(label) SKIP_20(label), void *label##21

/* An `info` of 0 says that all went well. Some routines have one for each matrix of a batch. */
#define ONE_INFO_AFTER(count, name)                                                                \
    int name(SKIP(count, before), int *info) {                                                     \
        clear_memory(info, sizeof *info);                                                          \
        return 0;                                                                                  \
    }
#define EACH_INFO_AFTER(count, name)                                                               \
    int name(SKIP(count, before), int *infos, int batch) {                                         \
        clear_memory(infos, (size_t)batch * sizeof *infos);                                        \
        return 0;                                                                                  \
    }
