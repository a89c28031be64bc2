/* A file that is written again and again while others read it. */
#pragma once

#include <stdbool.h>

/* Whether that is a regular file, or will be. /dev/stdout and a FIFO can only be written to. */
bool can_replace(const char *path);

/* A reader sees all of the old text or all of the new. The file keeps its permissions, and a link
 * its target. It sets errno if it fails. */
bool replace_file(const char *path, const char *text);
