/* Changes where one loaded binary's calls go, and leaves the rest of the process alone. */
#pragma once

#include <stdbool.h>

/* Where the binary that has `inside` keeps the address of a function that it imports; or NULL. */
void **imports_slot(const void *inside, const char *function);

/* Writes a pointer in a loaded binary, even where the loader has since made that read-only. */
bool imports_overwrite(void **slot, void *value);
