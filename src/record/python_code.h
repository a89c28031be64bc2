/* Gives each of CPython's code objects its number in the trace. It goes by file, name and line
 * table, since a dead object's address is soon reused. */
#pragma once

#include "record/python.h"

static inline const char *pointer_at(const char *object, size_t offset) {
    return *(const char *const *)(object + offset);
}

static inline int int_at(const char *object, size_t offset) {
    return *(const int *)(object + offset);
}

static inline const void *type_of(const struct python_layout *layout, const char *object) {
    return pointer_at(object, layout->object_header - sizeof(void *));
}

/* Strings, bytes and code objects all keep their length straight after the header. */
static inline size_t length_of(const struct python_layout *layout, const char *object) {
    return *(const size_t *)(object + layout->object_header);
}

/* Needs the session's lock. */
uint32_t python_code_intern(const struct python *python, const char *code);
