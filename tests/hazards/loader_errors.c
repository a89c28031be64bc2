/* Prints errno and dlerror after failed look-ups. Given a number, it also allocates before it
 * reads each error, and has made that many allocations beforehand. */
#include "gpu.h"

int main(int count, char **arguments) {
    void *libc = dlopen("libc.so.6", RTLD_NOW), *driver = dlopen("libcuda.so.1", RTLD_NOW);
    const struct {
        void *handle;
        const char *name;
    } failing[] = {{RTLD_DEFAULT, "absent"},
                   {RTLD_NEXT, "absent"},
                   {driver, "cuAbsent"},
                   {libc, "cuMemAlloc_v2"}};
    use_gpu();
    for (long earlier = count > 1 ? strtol(arguments[1], NULL, 10) : 0; earlier > 0; earlier--)
        allocate(1);
    for (size_t i = 0; i < sizeof failing / sizeof *failing; i++) {
        errno = EDOM;
        REQUIRE(!dlsym(failing[i].handle, failing[i].name));
        if (count > 1)
            allocate(1);
        int error = errno;
        printf("errno %d, %s\n", error, dlerror() ?: "no error");
        REQUIRE(!dlerror());
    }
    allocate_with(dlsym(driver, "cuMemAlloc_v2"), 2);
    REQUIRE(!dlerror());
    return 0;
}
