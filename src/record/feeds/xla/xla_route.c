#include "record/feeds/xla/xla_route.h"

#include "record/core/facts.h"
#include "record/core/hook_guard.h"
#include "record/events/start.h"
#include "record/feeds/xla/plugin.h"
#include "record/feeds/xla/xla_hooks.h"
#include "trace/format.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef const struct pjrt_table *(*table_getter)(void);

/* Of the first CUDA plug-in, which is the one that JAX uses. */
static _Atomic table_getter plugins_getter;
static const struct pjrt_table *given;

static size_t entry_count(const struct pjrt_table *table) {
    return (table->head.size - sizeof *table) / sizeof *table->entries;
}

static bool is_recognised(const struct pjrt_table *table) {
    if (table->major != PJRT_MAJOR || table->minor < PJRT_FIRST_MINOR ||
        entry_count(table) <= PJRT_LAST_NEEDED)
        return false;
#define IS_MISSING(name, place, ...) ((place) <= PJRT_LAST_NEEDED && !table->entries[place]) ||
    return !(PJRT_ENTRIES(IS_MISSING) false);
}

/* With this, arrays are in managed memory, and may or may not be on the card. */
static bool uses_unified_memory(void) {
    const char *value = getenv("TF_FORCE_UNIFIED_MEMORY") ?: "";
    return strcmp(value, "1") == 0 || strcasecmp(value, "true") == 0;
}

static void choose_table(void) {
    const struct pjrt_table *table = given = plugins_getter();
    if (!table || table->head.size < sizeof *table || uses_unified_memory())
        return;
    if (!is_recognised(table)) {
        char version[32];
        (void)snprintf(version, sizeof version, "PJRT %d.%d", table->major, table->minor);
        HOOK_GUARD;
        start_if_needed();
        record_fact("unrecognised_" TRACE_FRAMEWORK_XLA, version);
        return;
    }
    struct pjrt_table *copy = malloc(table->head.size);
    if (!copy)
        return;
    plugin = table;
    xla_hooks_install(memcpy(copy, table, table->head.size), entry_count(table));
    given = copy;
}

static const struct pjrt_table *get_table(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_table);
    return given;
}

/* Other hosts of PJRT than JAX have other names for their CUDA plug-ins, and other settings. */
static bool is_jaxs_cuda_plugin(const void *function) {
    Dl_info binary;
    return function && dladdr(function, &binary) && strstr(binary.dli_fname, "xla_cuda_plugin");
}

static void *dlsym_and_wrap(void *handle, const char *symbol) {
    void *function = loader_next_dlsym()(handle, symbol);
    if (!is_jaxs_cuda_plugin(function))
        return function;
    table_getter first = NULL;
    atomic_compare_exchange_strong(&plugins_getter, &first, (table_getter)function);
    return plugins_getter == (table_getter)function ? (void *)get_table : function;
}

/* What a pseudo-handle finds depends on who asks. */
dlsym_function xla_look_up(void *handle, const char *symbol) {
    bool is_wrapped =
        strcmp(symbol, "GetPjrtApi") == 0 && handle != RTLD_NEXT && handle != RTLD_DEFAULT;
    return is_wrapped ? dlsym_and_wrap : NULL;
}
