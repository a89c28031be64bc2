/* The folder that takes a trial's writes and is thrown away. It has numbered parts, each of which
 * stands for one place in the real file system. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct layer {
    char *path;
    int lock;           /* while a process has this open, the layer is in use */
    bool takes_overlay; /* if not, overlays need a file system in memory on top of it */
};

/* Also removes the layers that earlier runs left behind. */
bool layer_make(struct layer *layer, const char *last_resort, GError **error);
void layer_remove(const struct layer *layer);
/* Has this new file in the real /dev/shm removed by layer_release_shared_memory. */
void layer_note_shared_memory(const struct layer *layer, const char *name);
void layer_release_shared_memory(const struct layer *layer);

/* Makes a part, and returns the folder for its files. Its siblings are free for other use. */
char *layer_add_part(const char *layer, const char *place);
/* Where the layer has this real path, if the trial wrote it. NULL if no part covers it. */
char *layer_find(const char *layer, const char *path);
