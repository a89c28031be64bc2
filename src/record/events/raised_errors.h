/* Decides which of the errors that reach Python code are failures for want of memory. */
#pragma once

#include <stdbool.h>

/* PyTorch is turning this into a Python exception. */
void raised_errors_see(const char *message);

/* The program itself says that its last refusal is one. */
void raised_errors_give_up(void);

/* The same without the report, for a feed that makes it later. Returns whether there was a refusal.
 */
bool raised_errors_raise_own(void);

/* The same from a feed, whose `describe` may write names and facts, as a naming does. */
void raised_errors_give_up_describing(void (*describe)(const void *context), const void *context);

/* Reads the exception that has ended the program, from whichever framework, unless a bad exit would
 * already be blamed on a refusal. For an atexit entry, with the GIL. */
void raised_errors_see_uncaught(void);

void raised_errors_forget(void);
