/* Replays a trace into what the process held at one moment. */
#pragma once

#include "model/process.h"
#include "model/timeline.h"

/* Where memory is: a device's ordinal, TRACE_NO_DEVICE, or this. */
enum { ON_HOST = -2 };

/* A block in PyTorch's pool, or memory from the driver. */
struct allocation {
    uint64_t address; /* 0 for VMM memory that is not mapped */
    uint64_t bytes;
    int where;
    uint32_t thread;
    uint64_t stream;
    uint64_t time_us;
    struct trace_site site;
    bool pooled;
};

/* Memory from the driver. It lasts while a handle or a range refers to it. */
struct backing {
    struct allocation allocation;
    size_t offset;
    bool is_vmm, was_mapped;
    uint64_t handle;
    unsigned handle_references, ranges;
};

/* Addresses: an allocation's, a mapping's or a reservation's. */
struct range {
    uint64_t address, bytes;
    size_t offset;
    struct backing *backing; /* NULL for a reservation */
    bool holds_blocks;       /* it has done so, which makes it part of PyTorch's pool */
    uint64_t stream;
};

struct usage {
    uint64_t owned;          /* every backing */
    struct timeline held;    /* less VMM pieces never mapped: a doomed request's are no peak */
    struct timeline tensors; /* blocks */
    bool sampled;
    uint64_t sample_free, sample_owned, sample_us;
};

struct memory {
    GHashTable *blocks;   /* struct allocation, by address */
    GHashTable *backings; /* a set */
    GHashTable *handles;  /* struct backing, by VMM handle */
    GTree *ranges, *reservations;
    GHashTable *usages;    /* struct usage, by `where` */
    GHashTable *in_flight; /* struct pending_call, by thread */
    uint64_t start_us, end_us;
};

struct pending_call {
    struct trace_call call;
    size_t offset;
};

/* Takes in every record up to `last_offset` and `end_us`. */
struct memory *memory_replay(const struct process *process, size_t last_offset, uint64_t end_us);
void memory_free(struct memory *memory);

/* The range that decides whether `range` is in the pool: its reservation if it is a mapping. */
struct range *memory_pool_marker(const struct memory *memory, struct range *range);
