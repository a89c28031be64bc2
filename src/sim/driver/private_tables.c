/* NVIDIA's runtime, and libraries that have a copy of it inside, ask the driver for tables that are
 * not public. They are refused, and so take it that there is no GPU. */
#include "sim/driver/contexts.h"
#include "sim/driver/entry.h"
#include "sim/notes.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OWN_RUNTIME "%.200s uses a CUDA runtime that cannot be simulated, such as a static one"

/* These take no memory that a program would miss, and carry on without the tables. */
static bool is_harmless(const char *library) {
    static const char *const prefixes[] = {"libnvrtc", "libnvJitLink", "libcupti", "libnvperf"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncmp(library, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static char asker[201];
static pid_t askers_process;

static void explain_failure(int status, void *unused) {
    if (status && getpid() == askers_process && !has_made_context())
        note_unsupported(
            "The program failed without using the card. " OWN_RUNTIME ", and found no GPU.", asker);
}

/* A library may only be looking for a GPU, so it ends a dry run only if the program then fails, and
 * nothing else has used the card. */
static void note_library(const char *library) {
    if (strncmp(library, asker, sizeof asker - 1) == 0)
        return;
    /* The runtime unloads a driver that it cannot use. */
    if (!askers_process && dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE))
        on_exit(explain_failure, NULL);
    askers_process = getpid();
    (void)snprintf(asker, sizeof asker, "%s", library);
    note_doubt(OWN_RUNTIME ". It found no GPU, so memory that it would take is not counted.",
               asker);
}

CUresult cuGetExportTable(const void **table, const CUuuid *id) {
    Dl_info binary;
    struct link_map *module = NULL;
    if (!is_dry_run() ||
        !dladdr1(__builtin_return_address(0), &binary, (void **)&module, RTLD_DL_LINKMAP))
        return CUDA_ERROR_NOT_SUPPORTED;
    LOCKED;
    const char *name = basename(binary.dli_fname);
    if (!*module->l_name)
        note_unsupported(OWN_RUNTIME ". Link it with -cudart shared.", name);
    else if (!is_harmless(name))
        note_library(name);
    return CUDA_ERROR_NOT_SUPPORTED;
}
