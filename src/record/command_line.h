#pragma once

#include <stddef.h>

/* Joins NUL-ended arguments with spaces, with *** for the value of anything named like a
 * credential. `arguments[length]` is a NUL too. The result is cut to fit `size`. */
void command_line_mask(const char *arguments, size_t length, char *out, size_t size);
