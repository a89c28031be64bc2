/* What the recorder asks the driver. No query makes a context or waits for the GPU.
 * Call these without the session's lock. */
#pragma once

#include <stdbool.h>

/* The ordinal of this thread's context, or TRACE_NO_DEVICE. */
int devices_current(void);

/* Records what the device is, and its free memory if this thread's context is on it. Unless
 * `urgent`, does so at most once a second. */
void devices_sample(int ordinal, bool urgent);

void devices_forget(void);
