#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Takes 90, 1.5 min, 1h 30m or 1:30, in lower case. */
bool parse_duration(const char *text, int64_t *microseconds);
