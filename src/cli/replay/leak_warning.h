/* The look for a leak that a recorder asks for while its program runs on. */
#pragma once

#include <stdbool.h>

/* Warns on stderr if a leak is pressing, once for the whole run. Returns whether one may soon be.
 */
bool look_for_leak(const char *trace);
