/* Landlock: the fence where namespaces are forbidden, and a second one for signals and abstract
 * sockets where they are not. */
#pragma once

#include "fit/sandbox/plan.h"

/* The first version of its interface that controls each. */
enum { LANDLOCK_MOVES = 2, LANDLOCK_TRUNCATION = 3, LANDLOCK_SCOPES = 6 };

/* Below 1, with errno, if this kernel or container has none. */
int landlock_version(void);
bool landlock_restrict(const struct plan *plan);
/* Whether a name in /dev/shm is one that a library makes up for a semaphore or a buffer. */
bool is_librarys_shared_memory(const char *name);
/* Landlock cannot tell new files from old ones, so /dev/shm is closed if it holds the user's. */
bool landlock_opens_shared_memory(void);
