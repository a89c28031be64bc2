/* The warden is the first process inside the sandbox. It puts up the fences, starts the command,
 * and watches over it. The trial ends when the warden does. */
#pragma once

#include "fit/sandbox/plan.h"

/* All signals must be blocked. */
_Noreturn void warden_run(const struct plan *plan);
