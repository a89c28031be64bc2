#include "record/feeds/xla/executables.h"

#include "record/core/tables.h"
#include "record/feeds/xla/plugin.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/param.h>

struct entry {
    struct executable executable;
    pjrt_executable *handle;
    _Atomic unsigned holders; /* the table is one */
    UT_hash_handle hh;
    struct array_shape shapes[]; /* and then their sizes */
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct entry *table;

static struct entry *entry_with_outputs_of(pjrt_program *program) {
    struct pjrt_Executable_OutputElementTypes types =
        ASK(Executable_OutputElementTypes, .program = program);
    struct pjrt_Executable_OutputDimensions dimensions =
        ASK(Executable_OutputDimensions, .program = program);
    struct pjrt_Executable_OutputMemoryKinds kinds =
        ASK(Executable_OutputMemoryKinds, .program = program);
    if (!types.program || dimensions.count != types.count)
        return NULL;
    size_t size_count = 0;
    for (size_t i = 0; i < types.count; i++)
        size_count += dimensions.ranks[i];
    struct entry *entry = calloc(1, sizeof *entry + types.count * sizeof *entry->shapes +
                                        size_count * sizeof(int64_t));
    if (!entry)
        return NULL;
    int64_t *sizes = (int64_t *)(entry->shapes + types.count);
    if (size_count)
        memcpy(sizes, dimensions.sizes, size_count * sizeof *sizes);
    for (size_t i = 0; i < types.count; sizes += dimensions.ranks[i++])
        if (i >= kinds.count || plugin_is_card_memory(kinds.texts[i], kinds.lengths[i]))
            entry->shapes[i] = array_shape(types.types[i], sizes, dimensions.ranks[i]);
    entry->executable.output_count = types.count;
    entry->executable.output_shapes = entry->shapes;
    return entry;
}

static void add_name_and_sizes(struct executable *executable, pjrt_program *program) {
    struct pjrt_Executable_Name name = ASK(Executable_Name, .program = program);
    (void)snprintf(executable->name, sizeof executable->name, "%.*s",
                   (int)MIN(name.length, sizeof executable->name), name.text ?: "");
    struct pjrt_Executable_GetCompiledMemoryStats bytes =
        ASK(Executable_GetCompiledMemoryStats, .program = program);
    executable->arguments = (uint64_t)MAX(bytes.arguments, 0);
    executable->aliased = (uint64_t)MAX(bytes.aliased, 0);
    executable->temporaries = (uint64_t)MAX(bytes.temporaries, 0);
    for (size_t i = 0; i < executable->output_count; i++)
        executable->outputs += executable->output_shapes[i].bytes;
}

static struct entry *add_entry(pjrt_executable *handle) {
    pjrt_program *program = ASK(LoadedExecutable_GetExecutable, .executable = handle).program;
    if (!program)
        return NULL;
    struct entry *entry = entry_with_outputs_of(program);
    if (entry) {
        add_name_and_sizes(&entry->executable, program);
        entry->handle = handle;
        HASH_ADD_PTR(table, handle, entry);
        entry->holders = entry->hh.tbl != NULL;
    }
    ASK(Executable_Destroy, .program = program);
    return entry;
}

const struct executable *executable_hold(pjrt_executable *handle) {
    struct entry *entry = NULL;
    pthread_mutex_lock(&mutex);
    HASH_FIND_PTR(table, &handle, entry);
    entry = entry ?: add_entry(handle);
    if (entry)
        entry->holders++;
    pthread_mutex_unlock(&mutex);
    return entry ? &entry->executable : NULL;
}

const struct executable *executable_hold_again(const struct executable *executable) {
    ((struct entry *)executable)->holders++;
    return executable;
}

void executable_release(const struct executable *executable) {
    struct entry *entry = (struct entry *)executable;
    if (entry && --entry->holders == 0)
        free(entry);
}

void executable_forget(pjrt_executable *handle) {
    struct entry *entry = NULL;
    pthread_mutex_lock(&mutex);
    HASH_FIND_PTR(table, &handle, entry);
    if (entry)
        HASH_DEL(table, entry);
    pthread_mutex_unlock(&mutex);
    if (entry)
        executable_release(&entry->executable);
}
