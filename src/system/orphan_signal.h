#pragma once

#include <signal.h>

/* Tells an analyser which may outlive the traced process that it now has. Nothing else in a job
 * sends this one, which Linux does not use. */
#define ORPHAN_SIGNAL SIGSTKFLT
