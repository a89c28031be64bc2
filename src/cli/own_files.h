/* A run's folder is the user's too, so a name that oomtrace uses may be taken by something else. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Opens only a regular file, and neither follows a link nor waits for a FIFO. Else -1. */
int open_regular_file(const char *path, int flags);
/* Reads the start of such a file. Returns the length read, or -1. */
ssize_t read_regular_file(const char *path, void *buffer, size_t size);
/* Whether another process has it open or mapped, even one in another container. The kernel says so
 * only to the owner, on a local file system. Block SIGIO first. */
enum file_use { UNUSED, USED, USE_UNKNOWN };
enum file_use file_use(const char *path);
/* `opening` is short. */
bool file_opens_with(const char *path, const char *opening);
