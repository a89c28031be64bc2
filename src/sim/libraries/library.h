/* What the stand-ins for NVIDIA's math libraries share. The libraries' headers are left out: an
 * enumeration is an int, zero is success, and arguments that are ignored need no types. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

enum { KIB = 1 << 10, MIB = 1 << 20 };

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

/* A function that only computes, or sets what no size depends on. */
#define SUCCEEDS(name)                                                                             \
    int name(void) { return 0; }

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
