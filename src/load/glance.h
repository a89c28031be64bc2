/* What a trace tells without being read: its header and its first facts. The cost does not grow
 * with the trace, so a process can look over a thousand siblings before it chooses which to read.
 */
#pragma once

#include "load/process.h"

/* The analyser leaves one beside the trace of a process whose trouble it has seen. */
#define TROUBLE_MARK_SUFFIX ".trouble"
struct trouble_mark {
    uint64_t start_ns; /* the trace's, since its name may be used again */
    uint64_t wall_us;  /* of the failure or the sticky error; 0 if there is no mark */
    uint64_t has_failed;
};
/* For g_free. */
char *trouble_mark_path(const char *trace);

struct glance {
    char *path;
    char *original; /* where it is recorded: `path`, unless that is a copy that lags behind */
    bool is_readable;
    struct trace_header header;
    char *host, *identity, *launch; /* facts; any may be NULL */
    bool is_recorded_elsewhere;     /* on a local disk of its host */
    bool is_alive;                  /* as far as /proc shows here, even if it is ending */
    uint64_t written_us;            /* its last sign of life, since 1970 */
    struct trouble_mark trouble;
};

struct glance *glance_at(const char *path);
void glance_free(struct glance *glance);
/* Of struct glance, for each trace in a run's folder. */
GPtrArray *glances_in(const char *folder);

bool glance_is_of(const struct glance *glance, const struct process *process);
bool glance_is_on_this_host(const struct glance *glance);
/* Since 1970; UINT64_MAX if the trace has no ending. */
uint64_t glance_ended_at_us(const struct glance *glance);
/* Whether that much of the trace may name the card. It searches the bytes and decodes none. */
bool glance_has_card(const struct glance *glance, const struct card *card, size_t length);
