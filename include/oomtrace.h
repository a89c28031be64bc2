/* For programs with a GPU memory pool of their own. There is nothing to link: without
 * LD_PRELOAD=liboomtrace.so each call does nothing. Before glibc 2.34, add -ldl.
 * All are thread-safe. Text is copied, up to 255 bytes. */
#ifndef OOMTRACE_H
#define OOMTRACE_H

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

/* Looks the function up on first use. A null handle is RTLD_DEFAULT, which needs _GNU_SOURCE. */
#define OOMTRACE_FORWARD(name, parameters, arguments)                                              \
    do {                                                                                           \
        static void *cached = &cached;                                                             \
        void *found = __atomic_load_n(&cached, __ATOMIC_RELAXED);                                  \
        void(*function) parameters = NULL;                                                         \
        if (found == (void *)&cached) {                                                            \
            found = dlsym(NULL, "oomtrace_v1_" #name);                                             \
            if (!found)                                                                            \
                dlerror();                                                                         \
            __atomic_store_n(&cached, found, __ATOMIC_RELAXED);                                    \
        }                                                                                          \
        memcpy(&function, &found, sizeof function);                                                \
        if (function)                                                                              \
            function arguments;                                                                    \
    } while (0)

/* The pool has handed out `bytes` at `address`, inside memory that it took from CUDA. Reports then
 * list its blocks, and count the rest of that memory as idle. */
static inline void oomtrace_block_alloc(const void *address, size_t bytes) {
    OOMTRACE_FORWARD(block_alloc, (const void *, size_t), (address, bytes));
}

/* Call it before the block can be handed out again. */
static inline void oomtrace_block_free(const void *address) {
    OOMTRACE_FORWARD(block_free, (const void *), (address));
}

/* Names the live block, or else the CUDA allocation, that begins at `address`. */
static inline void oomtrace_label(const void *address, const char *name) {
    OOMTRACE_FORWARD(label, (const void *, const char *), (address, name));
}

/* Names what the process does from now on, such as "loading" or "step 12". */
static inline void oomtrace_phase(const char *name) {
    OOMTRACE_FORWARD(phase, (const char *), (name));
}

/* Prints a report of the present moment on stderr, and waits for it. */
static inline void oomtrace_report(void) { OOMTRACE_FORWARD(report, (void), ()); }

#undef OOMTRACE_FORWARD

#endif
