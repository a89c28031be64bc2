#include "sim/unmodelled.h"

#include "sim/notes.h"

#include <cuda.h>
#include <string.h>

/* The linker marks the ends of the section. */
extern struct unmodelled first[] __asm__("__start_unmodelled")
    __attribute__((visibility("hidden")));
extern struct unmodelled end[] __asm__("__stop_unmodelled") __attribute__((visibility("hidden")));

int unmodelled_call(const char *name) {
    note_unsupported("The program calls %s, which the simulated GPU does not model.", name);
    return CUDA_ERROR_NOT_SUPPORTED;
}

void *unmodelled_function(const char *name) {
    for (const struct unmodelled *entry = first; entry != end; entry++)
        if (strcmp(entry->name, name) == 0)
            return (void *)entry->function;
    return NULL;
}
