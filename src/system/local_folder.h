/* Where a trace can be mapped. */
#pragma once

#include <stdbool.h>

/* Elsewhere a page fault can stall or kill the job, so a type that is not listed is not mapped. */
bool folder_is_local(const char *folder);
/* A writable one for temporary files, or NULL. */
const char *local_temporary_folder(void);
