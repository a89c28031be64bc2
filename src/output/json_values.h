/* JSON for plain values. What is unknown becomes null. */
#pragma once

#include "words/phrases.h"

#include <json-c/json.h>

#define set json_object_object_add
#define append json_object_array_add
#define boolean json_object_new_boolean

/* Each of these adds an empty one, and returns it to be filled. */
json_object *set_object(json_object *object, const char *key);
json_object *set_array(json_object *object, const char *key);
json_object *append_object(json_object *array);

json_object *pair(json_object *first, json_object *second);
json_object *sentences(const GPtrArray *list);

/* The text of a whole document, which is safe to show on a terminal. Frees `root`. */
char *json_document(json_object *root);
/* The same on one line. */
char *json_line(json_object *root);

static inline json_object *text(const char *value) {
    g_autofree char *valid = value ? g_utf8_make_valid(value, -1) : NULL;
    return valid ? json_object_new_string(valid) : NULL;
}

static inline json_object *number(uint64_t value) {
    return value == UNKNOWN_BYTES ? NULL : json_object_new_uint64(value);
}

static inline json_object *nonzero(uint64_t value) { return value ? number(value) : NULL; }

static inline json_object *ordinal(int device) {
    return device < 0 ? NULL : number((uint64_t)device);
}

static inline json_object *hex(uint64_t value) {
    return text(phrase("0x%" G_GINT64_MODIFIER "x", value));
}

static inline json_object *stream(uint64_t value) {
    return value == TRACE_NO_STREAM ? NULL : hex(value);
}

static inline json_object *seconds(uint64_t microseconds) {
    double value = (double)microseconds / 1e6;
    return json_object_new_double_s(value, phrase("%.6f", value));
}
