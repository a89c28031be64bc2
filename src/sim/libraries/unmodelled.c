/* Every function of NVIDIA's math libraries that takes a handle or a descriptor is defined here,
 * weakly, so that a model elsewhere replaces it. The real function would crash on a stand-in's. */
#include "sim/libraries/library.h"
#include "sim/notes.h"

static int refuse(const char *library, const char *function, int status) {
    note_unsupported("The program calls %s, a part of %s that is not simulated.", function,
                     library);
    return status;
}

#define ONE(name)                                                                                  \
    __attribute__((weak)) int name(void) { return refuse(LIBRARY, #name, NOT_SUPPORTED); }
#define TYPED(name, element_bytes) ONE(name)
#define EACH(prefix, routine) ALL_TYPES(TYPED, prefix, routine)

#include "sim/libraries/functions.h"
