/* A trace's definitions. A number that the trace never defined reads as unknown. */
#pragma once

#include "base/strings.h"
#include "load/framework.h"
#include "symbols/frame.h"
#include "symbols/sidecar.h"
#include "trace/reader.h"

struct shape {
    const char *dtype; /* NULL if this release does not know it */
    uint64_t bytes;    /* 0 likewise */
    size_t rank;
    uint64_t sizes[];
};

/* For g_free. */
struct shape *shape_new(const char *dtype, uint64_t bytes, size_t rank, const uint64_t *sizes);

struct card {
    uint64_t capacity; /* 0 if unknown */
    const char *name, *uuid;
    bool integrated; /* it shares the host's RAM */
};

/* An allocator that cuts the driver's memory into blocks. It may serve several devices. */
struct pool {
    const struct framework *framework;
    const char *key;  /* its framework's, even if this release has no row for that */
    const char *name; /* the program's for it, or NULL */
    unsigned number;  /* from 0, within the process */
};

struct catalog;

/* It copies what it keeps of a record. */
struct catalog *catalog_new(const char *trace_path, const struct trace_header *header);
void catalog_free(struct catalog *catalog);
void catalog_add(struct catalog *catalog, const struct trace_record *record);

/* The owner of the trace's texts, and of what is derived from them and cached. */
struct strings *catalog_strings(const struct catalog *catalog);
const char *catalog_text(const struct catalog *catalog, struct trace_bytes bytes);
/* NULL if it is empty. */
const char *catalog_text_if_any(const struct catalog *catalog, struct trace_bytes bytes);

const char *catalog_fact(const struct catalog *catalog, const char *name);
struct trace_origin catalog_origin(const struct catalog *catalog, uint32_t number);
const struct shape *catalog_shape(const struct catalog *catalog, uint32_t number);
const struct card *catalog_card(const struct catalog *catalog, int ordinal);
bool catalog_has_binary(const struct catalog *catalog, const char *part_of_name);
/* It resolves nothing, so it is safe in parallel work. */
bool catalog_stack_has_binary(const struct catalog *catalog, uint32_t native_stack,
                              const char *part_of_name);
/* The first that the process has loaded, whether or not it has a pool; else the generic one. */
const struct framework *catalog_framework(const struct catalog *catalog);
/* The pool with that number, or NULL past the last. An origin has its block's in `pool`. */
const struct pool *catalog_pool(const struct catalog *catalog, unsigned number);
/* The oldest traces define none, though they have the first pool's blocks. */
bool catalog_defines_pool_of(const struct catalog *catalog, const struct framework *framework);

/* The trace's path in the run's folder, which differs if it was read where it is being recorded. */
const char *catalog_home_path(const struct catalog *catalog);
struct sidecar *catalog_sidecar(struct catalog *catalog);
/* Puts every native address in the sidecar, unless the monotonic clock passes the deadline. */
void catalog_describe_all(struct catalog *catalog, int64_t deadline_us);
/* Adds, once each, the binaries with addresses that neither the sidecar nor the file can name. */
void catalog_list_lost_binaries(struct catalog *catalog, GPtrArray *paths);
/* The numbers, as uint32_t, of the Python stacks on which errors were raised. */
const GArray *catalog_raised_stacks(const struct catalog *catalog);

/* Arrays of struct frame, never NULL. */
const GArray *catalog_python_stack(struct catalog *catalog, uint32_t number);
const GArray *catalog_native_stack(struct catalog *catalog, uint32_t number);
/* The Python stack where there is one, and otherwise the native one. */
const GArray *catalog_stack(struct catalog *catalog, struct trace_site site);

/* That stack, as a key. It is never NULL. */
static inline void *stack_key(struct trace_site site) {
    return GSIZE_TO_POINTER(site.python_stack ? 2ULL * site.python_stack
                                              : 2ULL * site.native_stack + 1);
}
