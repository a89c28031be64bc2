/* What oomtrace-run does once its command is over: endings, symbols, and a report if one is due. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct launch {
    const char *folder; /* the run's */
    uint64_t start_us;  /* since 1970 */
    pid_t command;
    int wait_status;
};

void see_to_aftermath(const struct launch *launch);
