/* As it exits, Python frees the frames of its other threads under them, and asking first whether it
 * has begun would be a race. So an atexit entry, which runs before that, takes the session's lock
 * and ends the reading of frames. */
#pragma once

#include <stdbool.h>

/* Has the entry begin by calling `function`, with the GIL. */
void python_exit_call_first(void (*function)(void));

/* To be told of each symbol that the program looks up, since that is where Python can be met with
 * its GIL held before any thread uses CUDA. */
void python_exit_see_look_up(const char *symbol, bool is_drivers);

/* The same at each event in a Python that is known, without the lock. Another preload may have kept
 * the look-ups to itself. */
void python_exit_see_event(void);
bool python_exit_wants_events(void);

/* Whether Python's frames stay in place until the session's lock, which is held, is released. */
bool python_frames_are_kept(void);

/* Takes the GIL for a thread that Python has not met, unless Python is exiting. */
bool python_take_gil_unless_exiting(int *gil);

void python_exit_forget(void);
