#pragma once

#include <stdbool.h>

bool wants_colour(int fd);

/* One line on stderr, with control characters spelt out. */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);
