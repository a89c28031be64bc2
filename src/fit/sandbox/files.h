/* Paths and trees. These use only malloc, so they are safe after a fork. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* A list of owned strings. GLib's arrays may take a lock that another thread held at the fork. */
struct paths {
    char **items;
    size_t count;
};

void paths_add(struct paths *paths, const char *path); /* unless it is there */
void paths_clear(struct paths *paths);
#define OWNED_PATHS __attribute__((cleanup(paths_clear))) struct paths

#define FOR_EACH_PATH(path, paths)                                                                 \
    for (char **path##_at = (paths)->items, *path = NULL;                                          \
         path##_at && path##_at < (paths)->items + (paths)->count && (path = *path##_at);          \
         path##_at++)

char *path_join(const char *folder, const char *rest);
/* The rest of the path, which is empty for the folder itself, or NULL if it is not in there. */
const char *path_within(const char *path, const char *folder);
/* Absolute and without links, as far as it exists. */
char *path_resolve(const char *path);

/* Adds the paths in a folder. False if it cannot be read or has more than `most`. */
bool folder_list(const char *folder, size_t most, struct paths *entries);
/* Visits folders, nearest first and following no link, until it has met `most` entries. Says
 * whether it visited them all. */
bool folder_walk(const char *top, size_t most,
                 void (*visit)(const char *folder, const struct paths *entries, void *data),
                 void *data);
/* Follows no link, and is not stopped by a folder's mode. */
void tree_remove(int parent, const char *name);

/* Makes a new file with the same content, mode and times, or leaves none. */
bool file_copy(const char *from, const char *to);
/* The same for a small regular file that we may write, while the allowance of bytes lasts. */
bool file_copy_if_small(const char *from, const char *to, uint64_t *allowance);
enum { COPY_ALLOWANCE = 128 << 20 };
bool link_copy(const char *from, const char *to);
bool file_write(const char *path, int flags, const char *text);

/* Closes all but the standard three and these. */
void descriptors_close_except(const int *kept, size_t count);
