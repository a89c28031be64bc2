/* The processes that descend from this one. It must be a subreaper, so that none can leave. */
#pragma once

#include "fit/sandbox/files.h"

#include <sys/types.h>

bool family_has(pid_t pid);
/* Adds the folder in /proc of each. */
void family_list(struct paths *folders);
/* Kills and reaps them all. */
void family_end(void);
/* Readable when a child has ended. SIGCHLD must be blocked. */
int family_watch(void);
/* Reaps those that have ended, and says whether `child` was among them. */
bool family_reap(int watch, pid_t child, int *wait_status);
