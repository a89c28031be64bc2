/* The bytes of one process's trace. Read them through records.h. */
#pragma once

#include "trace/reader.h"

#include <glib.h>

#define MODEL_ERROR g_quark_from_static_string("oomtrace")
enum {
    MODEL_NO_TRACE = 1, /* the file is something else */
    MODEL_REPLACED = 2, /* it is no longer the file that was being read */
};

struct parts {
    GBytes *content;
    struct trace_reader start; /* at the first record */
    uint64_t generation;       /* counts the mappings */
};

/* On an error, which reads "PATH: REASON", these change nothing. */
bool parts_open(struct parts *parts, const char *path, GError **error);
/* Maps the trace as it is now, and lets go of the earlier mapping. */
bool parts_extend(struct parts *parts, const char *path, GError **error);
/* Ends it before the records that its recorder may yet thin. */
void parts_leave_out_loose(struct parts *parts);
void parts_clear(struct parts *parts);
