/* The traces of a run that its reports do not show, and what is known of them all the same. */
#pragma once

#include "load/glance.h"

/* Where a process that was passed over stood to the failure that a report is about. */
enum nearness { NEAR_UNKNOWN, NEAR_NOT_AT_ALL, NEAR_ON_OTHER_CARD, NEAR_MAYBE_ON_CARD };

struct left_out {
    char *path, *reason;
    bool is_process;        /* false for a file that is no trace */
    bool was_read;          /* and then put away for lack of room. */
    enum nearness nearness; /* known only if it was passed over for lack of time */
    /* The rest is known only in those two cases. A glance may not show that it has failed. */
    bool has_failed, passes_filter;
    uint32_t pid;
    uint64_t start_ns;
    uint64_t over_at_us; /* since 1970; UINT64_MAX unless it is known to be over on this host */
};

/* An array of struct left_out. */
GArray *left_out_new(void);
/* `error` is process_load's. */
void left_out_add_unreadable(GArray *all, const char *path, const GError *error);
void left_out_add_read(GArray *all, const struct process *process, bool passes_filter);
void left_out_add_passed_over(GArray *all, const struct glance *glance, enum nearness nearness);
guint left_out_count_passed_over(const GArray *all);
guint left_out_count_near(const GArray *all, enum nearness nearness);
bool left_out_has(const GArray *all, const struct process *process);

struct head_count {
    guint processes, failed, unknown;
};

/* With `is_filtered`, of those that are known to pass the filter. */
struct head_count left_out_count(const GArray *all, bool is_filtered);

/* Adds "NAMES: REASON" to `lines`, once for each reason, and one line for all that were passed
 * over. */
void left_out_describe(const GArray *all, GPtrArray *lines);
