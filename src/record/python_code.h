/* Gives each of CPython's code objects its number in the trace. An address is no identity, since a
 * dead object's is soon reused. */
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

/* From 3.12 an interpreter gives each code object a serial number, its version. Another interpreter
 * counts from 1 again, so versions are believed only in the main one, and only after this call. */
void python_code_rule_out_restart(void);

/* These need the session's lock. The first comes before each walk, and returns `by_version`:
 * whether a version may stand in for a comparison of file, name and line table. */
bool python_code_prepare(const struct python *python);
uint32_t python_code_intern(const struct python *python, const char *code, bool by_version);
