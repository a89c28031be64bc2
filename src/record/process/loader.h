/* The recorder's own use of the dynamic loader. These take the loader's lock, so they are never
 * called with the session locked. A failed look-up leaves no error for the program's dlerror. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef void *(*dlsym_function)(void *handle, const char *name);

/* The dlsym that the program would have called without this library. */
dlsym_function loader_next_dlsym(void);

/* The path of a preload whose dlsym the program calls instead of this library's, or NULL. */
const char *loader_preload_in_front(void);

/* These return NULL rather than one of this library's own functions. In a library they find what
 * the program would, so that behind a GPU-sharing layer the card is the size of its quota. */
void *loader_find(void *handle, const char *name);
void *loader_find_in(const char *loaded_library, const char *name);

/* The definition that an exported hook hides from `caller`. Python loads libraries in local
 * scope, where RTLD_NEXT cannot see them. */
void *loader_find_original(const char *name, const char *usual_library, const void *caller);

/* The file behind what dlopen returned. */
const char *loader_path_of(void *handle);

bool loader_is_ours(const void *address);

/* Opens a library in local scope, or returns NULL. */
void *loader_open(const char *name);

/* The result of look-ups that are made once. pthread_once around them would deadlock with a library
 * constructor that allocates, so racing threads each do the work, and the first result stands. */
struct published {
    void *storage;
    size_t size;
    _Atomic int state;
};
enum { UNPUBLISHED, BEING_COPIED, PUBLISHED };

static inline bool loader_is_published(const struct published *result) {
    return result->state == PUBLISHED;
}

void loader_publish(struct published *result, const void *value);

/* The address of the published value of an expression. */
#define LOOKED_UP_ONCE(...)                                                                        \
    __extension__({                                                                                \
        static __typeof__(__VA_ARGS__) storage;                                                    \
        static struct published found = {.storage = &storage, .size = sizeof storage};             \
        if (!loader_is_published(&found))                                                          \
            loader_publish(&found, (__typeof__(storage)[]){__VA_ARGS__});                          \
        &storage;                                                                                  \
    })
