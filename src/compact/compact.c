/* Writes the selected records to a new file. The definitions that the recorder may still use all
 * stay, in order, and the others only if a selected record uses them. */
#include "compact/compact.h"

#include "compact/selection.h"
#include "load/process_load.h"
#include "trace/copy.h"
#include "trace/successor.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

struct definition {
    struct trace_bytes fields;
    uint32_t new_number; /* 0 until it is written */
};

struct rewrite {
    struct trace_writer writer;
    GArray *definitions[RECORD_DEFINITION_END];
    GHashTable *written; /* the fields of facts and devices, which recorders repeat */
    const struct trace_aliases *aliases;
    size_t fresh_from;
    uint64_t time_us, block_address;
    bool keeps_naming; /* the one under way */
    int error;
};

static void append(struct rewrite *rewrite, enum trace_type type, struct encoder *fields) {
    if (!rewrite->error)
        rewrite->error = trace_writer_append(&rewrite->writer, type, rewrite->time_us, fields);
    free(fields->data);
}

static uint64_t renumber(void *context, enum trace_type type, uint64_t number);

static void copy_record(struct rewrite *rewrite, enum trace_type type, struct trace_bytes fields) {
    struct raw_record record = {type, rewrite->time_us, fields, rewrite->block_address};
    struct encoder scratch = {0}; /* its own, since renumbering may copy a definition meanwhile */
    int error = raw_record_copy(&rewrite->writer, &record, &(struct renumbering){renumber, rewrite},
                                &scratch);
    rewrite->error = rewrite->error ?: error;
    free(scratch.data);
}

static uint32_t write_once(struct rewrite *rewrite, enum trace_type type, uint32_t number) {
    struct definition *definition =
        &g_array_index(rewrite->definitions[type], struct definition, number - 1);
    if (!definition->new_number) {
        copy_record(rewrite, type, definition->fields);
        definition->new_number = rewrite->writer.definitions[type];
    }
    return definition->new_number;
}

/* A leak keeps a block from every compaction, and would keep each one's copy of its stack. */
static uint64_t renumber(void *context, enum trace_type type, uint64_t number) {
    struct rewrite *rewrite = context;
    if (number > rewrite->definitions[type]->len)
        return 0;
    return write_once(rewrite, type, trace_first_number(rewrite->aliases, type, (uint32_t)number));
}

static void write_history(struct rewrite *rewrite, const struct selection *selection) {
    struct encoder fields = {0};
    const struct process *process = selection->history->process;
    encode_numbers(&fields, NUMBERS(MAX(selection->recent_us, process->dropped_until_us),
                                    selection->dropped_failures, process->outran_compaction));
    append(rewrite, RECORD_DROPPED, &fields);
    for (int where = ON_HOST; where < TRACE_MAX_DEVICES; where++) {
        const struct usage *usage = memory_usage_if_any(selection->history, where);
        if (!usage)
            continue;
        fields = (struct encoder){0};
        encode_numbers(&fields, NUMBERS((uint64_t)(where - ON_HOST), selection->slice_us));
        for (size_t i = 0; i < TIMELINE_POINTS; i++)
            encode_numbers(&fields, NUMBERS(usage->held.highest[i], usage->in_pools.highest[i]));
        append(rewrite, RECORD_HISTORY, &fields);
    }
}

/* Without the dropped calls, a reader could not work out what the process held at the sample. */
static void write_sample(struct rewrite *rewrite, const struct selection *selection,
                         const struct trace_record *record) {
    struct encoder fields = {0};
    encode_number(&fields, (uint64_t)record->free_memory.ordinal);
    encode_number(&fields, record->free_memory.bytes);
    encode_number(&fields, GPOINTER_TO_SIZE(g_hash_table_lookup(selection->footprints,
                                                                GSIZE_TO_POINTER(record->offset))));
    append(rewrite, RECORD_FREE_MEMORY, &fields);
}

static void see(struct rewrite *rewrite, const struct selection *selection,
                const struct trace_record *record) {
    bool is_recent = record->offset >= selection->recent_offset;
    bool is_kept = is_recent || selection_keeps(selection, record->offset);
    if (record->type == RECORD_NAMING_START)
        rewrite->keeps_naming = is_kept;
    else if (record->type >= RECORD_NAME && record->type <= RECORD_PROGRAM_FACT)
        is_kept = rewrite->keeps_naming;
    if (record->type == RECORD_FACT || record->type == RECORD_DEVICE) {
        if (g_hash_table_add(rewrite->written,
                             g_bytes_new_static(record->fields.data, record->fields.length)))
            copy_record(rewrite, record->type, record->fields);
    } else if (record->type == RECORD_POOL) {
        /* All stay, in order, so the numbers in origins and in the recorder remain right. */
        copy_record(rewrite, record->type, record->fields);
    } else if (record->type < RECORD_DEFINITION_END) {
        g_array_append_vals(rewrite->definitions[record->type],
                            &(struct definition){record->fields, 0}, 1);
        if (record->offset >= rewrite->fresh_from)
            write_once(rewrite, record->type, rewrite->definitions[record->type]->len);
    } else if (is_kept) {
        if (record->type == RECORD_FREE_MEMORY && !is_recent)
            write_sample(rewrite, selection, record);
        else
            copy_record(rewrite, record->type, record->fields);
    }
}

static int hand_over(const struct rewrite *rewrite, const struct process *process, ino_t inode) {
    struct succession succession = {
        .inode = inode,
        .position = {process->end_offset, process->last_us, rewrite->block_address}};
    for (int type = 0; type < RECORD_DEFINITION_END; type++)
        succession.shifts[type] =
            rewrite->writer.definitions[type] - rewrite->definitions[type]->len;
    return successor_hand_over(&rewrite->writer, &succession);
}

static int write_selection(const struct process *process, const struct selection *selection,
                           const char *path) {
    struct rewrite rewrite = {.aliases = process->parts.start.aliases,
                              .fresh_from = process->header.fresh_from,
                              .time_us = process->first_us};
    struct trace_header header = process->header;
    header.compactions++;
    header.fresh_from = header.loose_from = 0;
    struct stat old = {0};
    trace_writer_begin(&rewrite.writer, &header, UINT64_MAX);
    rewrite.error = stat(process->path, &old) == 0
                        ? trace_writer_make_file(&rewrite.writer, path, old.st_mode & ACCESSPERMS)
                        : errno;
    rewrite.written =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    for (int type = 0; type < RECORD_DEFINITION_END; type++)
        rewrite.definitions[type] = g_array_new(false, false, sizeof(struct definition));

    write_history(&rewrite, selection);
    struct records records = records_of(process);
    struct trace_record record;
    while (!rewrite.error && records_next(&records, &record)) {
        rewrite.time_us = record.time_us;
        if (record.type == RECORD_BLOCK || record.type == RECORD_BLOCK_FREE)
            rewrite.block_address = record.block.address;
        see(&rewrite, selection, &record);
    }
    int error = rewrite.error ?: hand_over(&rewrite, process, old.st_ino);

    trace_writer_close(&rewrite.writer);
    g_hash_table_unref(rewrite.written);
    for (int type = 0; type < RECORD_DEFINITION_END; type++)
        g_array_unref(rewrite.definitions[type]);
    return error;
}

bool compact_trace(const char *path) {
    g_autofree char *compacted = g_strconcat(path, COMPACTED_SUFFIX, NULL);
    struct process *process = process_load_final(path);
    if (!process)
        return false;
    struct selection selection = selection_make(process);
    bool done =
        process->problem == TRACE_SOUND && write_selection(process, &selection, compacted) == 0;
    selection_clear(&selection);
    process_free(process);
    return done;
}
