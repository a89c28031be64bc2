#include "record/feeds/xla/arrays.h"

#include "record/core/hook_guard.h"
#include "record/core/labels.h"
#include "record/core/session.h"
#include "record/core/tables.h"
#include "record/events/pool_events.h"
#include "record/events/refusals.h"
#include "record/events/site.h"
#include "record/feeds/xla/plugin.h"
#include "trace/unplaced.h"

#include <stdatomic.h>
#include <stdio.h>

struct entry {
    pjrt_buffer *buffer;
    struct array array;
    UT_hash_handle hh;
};

/* The session's lock is never taken under this. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct entry *table;

/* Returns the first of so many. */
static uint64_t take_block_numbers(size_t count) {
    static _Atomic uint64_t next = TRACE_UNPLACED;
    return atomic_fetch_add(&next, count);
}

static void remember(pjrt_buffer *buffer, struct array array) {
    struct entry *entry = malloc(sizeof *entry);
    if (!entry)
        return;
    *entry = (struct entry){.buffer = buffer, .array = array};
    pthread_mutex_lock(&mutex);
    HASH_ADD_PTR(table, buffer, entry);
    bool is_added = entry->hh.tbl;
    pthread_mutex_unlock(&mutex);
    if (!is_added)
        free(entry);
}

struct array array_of(pjrt_buffer *buffer) {
    struct entry *entry = NULL;
    pthread_mutex_lock(&mutex);
    HASH_FIND_PTR(table, &buffer, entry);
    struct array array = entry ? entry->array : (struct array){0};
    pthread_mutex_unlock(&mutex);
    return array;
}

static void write_block(uint32_t origin, uint64_t block, uint64_t bytes, struct trace_site site) {
    session_write_numbers(RECORD_BLOCK, NUMBERS(origin, session_block_field(block), bytes,
                                                site.shape, site.python_stack, site.native_stack));
}

static void write_temporaries(uint32_t origin, uint64_t block, const struct executable *executable,
                              struct trace_site site) {
    write_block(origin, block, executable->temporaries, site);
    if (executable->temporaries < MIN_UNWOUND_BLOCK)
        return;
    char label[MAX_LABEL_READ];
    (void)snprintf(label, sizeof label, "temporaries of %s", executable->name);
    struct encoder *fields = session_fields();
    encode_number(fields, block);
    encode_label(fields, label);
    session_write(RECORD_LABEL);
}

/* A step can have thousands of outputs, so they share one look at the stack. The temporaries have
 * the number after theirs. */
static void record_blocks(uint64_t first, const struct executable *made, int device) {
    HOOK_GUARD;
    struct trace_site site;
    if (lock_with_site(&site, 0, FIT_EXACT, false)) {
        uint32_t origin = intern_origin(XLA_POOL, device, TRACE_NO_STREAM);
        uint64_t temporaries = first + made->output_count;
        if (made->temporaries)
            write_temporaries(origin, temporaries, made, site);
        for (size_t i = 0; i < made->output_count; i++) {
            const struct array_shape *shape = &made->output_shapes[i];
            if (!shape->bytes)
                continue;
            site.shape = intern_stated_shape(&shape->stated, shape->bytes);
            write_block(origin, first + i, shape->bytes, site);
        }
        if (made->temporaries)
            session_write_numbers(RECORD_BLOCK_FREE,
                                  NUMBERS(origin, session_block_field(temporaries)));
    }
    note_recovery();
    session_unlock();
}

static void add(pjrt_buffer *const *buffers, const struct executable *made, struct array common) {
    uint64_t first = take_block_numbers(made->output_count + 1);
    if (common.device != TRACE_NO_DEVICE)
        record_blocks(first, made, common.device);
    for (size_t i = 0; i < made->output_count; i++) {
        struct array array = common;
        array.bytes = common.device != TRACE_NO_DEVICE ? made->output_shapes[i].bytes : 0;
        array.block = array.bytes ? first + i : 0;
        array.likeness = made->output_shapes[i].likeness;
        remember(buffers[i], array);
    }
}

void arrays_add(pjrt_buffer *buffer, struct array source) {
    struct array_shape shape = array_shape_of(buffer);
    pjrt_device *device = plugin_device_of(ASK(Buffer_Memory, .buffer = buffer).memory);
    add(&buffer, &(struct executable){.output_count = 1, .output_shapes = &shape},
        (struct array){.device = plugin_ordinal(device),
                       .step = source.step,
                       .is_copy = true,
                       .has_error = source.has_error});
}

void arrays_add_outputs(pjrt_buffer *const *buffers, const struct executable *executable,
                        int device, uint64_t step) {
    add(buffers, executable, (struct array){.device = device, .step = step});
}

void arrays_add_errors(pjrt_buffer *const *buffers, size_t count) {
    for (size_t i = 0; i < count; i++)
        remember(buffers[i], (struct array){.has_error = true});
}

void arrays_fail_outputs_of(uint64_t step) {
    pthread_mutex_lock(&mutex);
    struct array *lost = calloc(HASH_COUNT(table) + 1, sizeof *lost);
    size_t count = 0;
    for (struct entry *entry = table; entry; entry = entry->hh.next) {
        if (entry->array.step != step)
            continue;
        entry->array.has_error = true;
        if (lost && entry->array.block && !entry->array.is_copy) {
            lost[count++] = entry->array;
            entry->array.block = 0;
        }
    }
    pthread_mutex_unlock(&mutex);
    for (size_t i = 0; i < count; i++)
        record_block_free(XLA_POOL, lost[i].device, lost[i].block);
    free(lost);
}

void arrays_remove(pjrt_buffer *buffer) {
    struct entry *entry = NULL;
    pthread_mutex_lock(&mutex);
    HASH_FIND_PTR(table, &buffer, entry);
    if (entry)
        HASH_DEL(table, entry);
    pthread_mutex_unlock(&mutex);
    if (entry && entry->array.block)
        record_block_free(XLA_POOL, entry->array.device, entry->array.block);
    free(entry);
}
