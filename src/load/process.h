/* One trace, as far as it has been read: its definitions, its refusals and how it ends. */
#pragma once

#include "load/accounts.h"
#include "load/records.h"
#include "load/refusals.h"

struct sticky_error {
    uint32_t status; /* 0 if there was none */
    const char *function;
    size_t offset;
    uint64_t time_us;
    struct trace_origin origin;
    struct trace_site site;
};

struct unreturned_call {
    struct trace_call call;
    struct trace_origin origin;
    size_t offset;
    uint64_t time_us;
};

struct process {
    char *path;
    struct trace_header header;
    struct parts parts;

    struct records unread;
    struct refusal_tracker *tracker;
    uint64_t record_count; /* taken in */
    size_t end_offset;     /* beyond every record's */
    struct catalog *catalog;
    struct aliases *aliases; /* of a compacted trace */
    GPtrArray *refusals;     /* of struct refusal, in order */
    GPtrArray *namings;      /* of struct naming, in order */
    struct accounts *accounts;
    uint64_t first_us, last_us;
    enum trace_problem problem; /* what stopped the reading early, and where */
    size_t problem_offset;
    bool running;
    struct {
        uint32_t status;
        enum trace_api api;
    } other_error; /* the first allocation that failed with something other than out-of-memory */
    struct sticky_error sticky;
    GArray *in_flight; /* struct unreturned_call */
    bool has_host;
    struct host_memory first_host, last_host;
    uint64_t last_host_us;
    uint64_t dropped_until_us, dropped_failures; /* by compaction */
    bool outran_compaction; /* so some freed blocks are not even in the coarse history */
};

static inline struct records records_of(const struct process *process) {
    return (struct records){process->parts.start, &process->parts, process->parts.generation};
}

/* Its time and a block's address are wrong, since they depend on the records before it. */
bool process_record_at(const struct process *process, size_t offset, struct trace_record *record);

/* Microseconds since 1970, the clock that processes and hosts share. */
uint64_t process_wall_us(const struct process *process, uint64_t time_us);
/* When it ended or was last heard of, by that clock; UINT64_MAX while it runs. */
uint64_t process_over_at_us(const struct process *process);

/* Whether two traces, or two readings of one, are of one process. */
bool is_same_process(const struct process *left, const struct process *right);
/* NULL if there has been none. */
struct naming *process_latest_naming(const struct process *process);
/* The one that the record at this offset completes, or NULL. */
const struct refusal *process_refusal_at(const struct process *process, size_t offset);
bool process_has_failed(const struct process *process);
/* Shortly before its end, it was refused on a card and took a little less; the last such refusal,
 * or NULL. */
const struct refusal *process_settled_for_less(const struct process *process);
/* Its trace is cut off or damaged, or the recorder stopped early. */
bool process_is_partial(const struct process *process);
bool process_is_on_this_host(const struct process *process);
/* The card that oomtrace-fit simulated for it, or NULL. */
const char *process_simulated_card(const struct process *process);
/* Its driver may grant more than the card has, as it does under WSL and in a dry run. */
bool process_may_spill(const struct process *process);
/* Its rank as the launcher gave it, or NULL. */
const char *process_rank(const struct process *process);
/* How many processes of its cgroup the kernel killed for memory after its last sign of life. */
uint64_t process_oom_kills(const struct process *process);
/* A failed call as the user knows it. */
const char *process_call_name(const struct process *process, uint32_t native_stack,
                              const char *driver_name);
/* Likewise the refused call, or NULL if none was seen. */
const char *refusal_api_name(const struct refusal *refusal);

/* As a person or a scheduler sends. */
bool signal_asks_to_stop(int number);
