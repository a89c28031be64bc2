#pragma once

#include <stdbool.h>

/* Writes a smaller trace beside this one, for its recorder to complete and go on in. */
bool compact_trace(const char *path);
