/* Decides when tensors are named, and for how long the failing thread waits. */
#pragma once

#include <stdbool.h>

/* Whether the settings, this Python and the time spent so far allow it. */
bool naming_is_due(void);

/* It releases the GIL meanwhile, if this thread has it. */
void naming_run(void);

void naming_forget(void);
