/* Runs the Python of src/names. */
#pragma once

#include <pthread.h>

/* Takes the GIL, writes names to the trace, and ends the naming. One thread at a time, which has
 * no Python of its own running. python_api_find must have succeeded. */
void naming_script_run(double seconds, pthread_t failing_thread);
