/* Functions of CUDA that the stand-ins do not model. src/sim/build.mk makes an UNMODELLED line for
 * each function in CUDA's headers, so that none is missing or reaches NVIDIA's runtime. */
#pragma once

#pragma GCC visibility push(hidden)

struct unmodelled {
    const char *name;
    int (*function)(void);
};

/* Says so, and returns "not supported", whose code is the same in the driver and the runtime. */
int unmodelled_call(const char *name);
/* Null if CUDA has no function of this name. */
void *unmodelled_function(const char *name);

#pragma GCC visibility pop

/* The export is weak, so a function that is modelled takes its place. */
#define UNMODELLED(name)                                                                           \
    static int stub_##name(void) { return unmodelled_call(#name); }                                \
    int name(void) __attribute__((weak, alias("stub_" #name)));                                    \
    __attribute__((used, section("unmodelled"))) static struct unmodelled entry_##name = {         \
        #name, stub_##name};
