/* Loads each library in local scope, as Python would, runs its main, and unloads it. */
#include "gpu.h"

int main(int count, char **arguments) {
    for (int i = 1; i < count; i++) {
        void *library = dlopen(arguments[i], RTLD_NOW | RTLD_LOCAL);
        if (!library)
            errx(99, "%s", dlerror());
        int (*run)(void) = dlsym(library, "main");
        REQUIRE(run() == 0 && dlclose(library) == 0);
    }
    return 0;
}
