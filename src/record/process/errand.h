/* Upkeep that the analyser does in the background, at low priority, while the program runs on.
 * An errand outlasts the thread that began it, but not the process or an exec. */
#pragma once

#include <stdbool.h>

/* A static one, all zeros, can be run again and again. Its user serialises the calls on it. */
struct errand {
    bool is_pressing; /* the program may have to wait for it, so its priority is hardly lowered */
    struct errand_job *job;
    struct errand *next;
};

enum errand_state { ERRAND_IDLE, ERRAND_RUNNING, ERRAND_SUCCEEDED, ERRAND_FAILED };

/* Begins `oomtrace-replay COMMAND TRACE`, if the errand is idle and the process is not ending.
 * `product` may name a file that it makes, which is removed unless it has been moved away by the
 * time that the errand is over. */
bool errand_begin(struct errand *errand, const char *command, const char *trace,
                  const char *product);

/* An outcome stands until errand_end. */
enum errand_state errand_state(const struct errand *errand);

/* Stops it if it still runs, without waiting. It is idle a moment later. */
void errand_end(struct errand *errand);

/* At the process's ending: stops them all, and lets no more begin. Safe in a signal handler. */
void errands_call_off(void);
bool errands_are_called_off(void);

void errands_forget(void);
