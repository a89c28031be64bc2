/* How a process ended, in the fields that a report and the live view share. */
#pragma once

#include "load/process.h"
#include "output/json_values.h"

/* The last two are what its header cannot tell. */
void set_ending(json_object *object, const struct process *process, bool is_running,
                bool was_killed_by_kernel);
