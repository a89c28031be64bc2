/* Writes to memory that spare RAM: a page that would not change is not written, so one that has
 * never held anything but zeros costs nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(hidden)

bool pages_are_clear(const void *start, size_t bytes);
void pages_copy(void *to, const void *from, size_t bytes);
/* Also gives whole pages back to the kernel, where that leaves them as zeros. */
void pages_clear(void *start, size_t bytes);

#pragma GCC visibility pop
