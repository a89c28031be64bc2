/* The keeper is a child of oomtrace-fit that stays outside the sandbox and cleans up after it, even
 * if oomtrace-fit is killed. A message on its channel stops the trial, and the channel's end has it
 * remove the layer. */
#pragma once

#include "fit/sandbox/plan.h"

#include <sys/types.h>

pid_t keeper_start(struct plan *plan);
