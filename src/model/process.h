/* One trace, read through once: its definitions, its refusals and how it ends. */
#pragma once

#include "model/catalog.h"

#define MODEL_ERROR g_quark_from_static_string("oomtrace")

struct process {
    char *path;
    GBytes *content;
    struct trace_reader start; /* at the first record */
    struct catalog *catalog;
    GPtrArray *refusals; /* of struct refusal, in order */
    uint64_t first_us, last_us;
    enum trace_problem problem; /* what stopped the reading early, and where */
    size_t problem_offset;
    bool running;
    struct {
        uint32_t status;
        enum trace_api api;
    } other_error; /* the first allocation that failed with something other than out-of-memory */
};

struct process *process_load(const char *path, GError **error);
void process_free(struct process *process);

/* Microseconds since 1970, the clock that processes and hosts share. */
uint64_t process_wall_us(const struct process *process, uint64_t time_us);

/* A frame's line of source, if that file is here and unchanged; else NULL. The caller frees it. */
char *process_source_line(const struct process *process, const struct frame *frame);
