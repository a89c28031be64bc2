#pragma once

#include <stdbool.h>

/* Replaces a trace by a smaller one that its recorder, which is waiting, can go on writing. */
bool compact_trace(const char *path);
