#include "load/process_load.h"

#include "load/aliases.h"
#include "load/refusal_tracker.h"
#include "system/process_stat.h"

static bool has_identity_of(pid_t pid, const struct process *process) {
    char identity[PROCESS_IDENTITY_SIZE];
    return process_identity(pid, identity) &&
           g_strcmp0(identity, catalog_fact(process->catalog, "identity")) == 0;
}

/* A dry run's pids are those of its own namespace, which end the line NSpid. */
static bool is_alive_in_sandbox(const struct process *process) {
    g_autoptr(GDir) entries = g_dir_open("/proc", 0, NULL);
    g_autofree char *line = g_strdup_printf("^NSpid:.*\t%u$", process->header.pid);
    for (const char *name = NULL; entries && (name = g_dir_read_name(entries));) {
        char status[4096];
        pid_t pid = (pid_t)g_ascii_strtoll(name, NULL, 10);
        if (pid && has_identity_of(pid, process) &&
            process_file_read(pid, "status", status, sizeof status) &&
            g_regex_match_simple(line, status, G_REGEX_MULTILINE | G_REGEX_RAW, 0))
            return true;
    }
    return false;
}

static bool is_alive(const struct process *process) {
    return has_identity_of((pid_t)process->header.pid, process) ||
           (process_simulated_card(process) && is_alive_in_sandbox(process));
}

static void note_surroundings(struct process *process, const struct trace_record *record) {
    if (record->type == RECORD_HOST) {
        if (!process->has_host)
            process->first_host = record->host;
        process->has_host = true;
        process->last_host = record->host;
        process->last_host_us = record->time_us;
    } else if (record->type == RECORD_DROPPED) {
        process->dropped_until_us = MAX(process->dropped_until_us, record->dropped.until_us);
        process->dropped_failures = MAX(process->dropped_failures, record->dropped.failures);
        process->outran_compaction |= record->dropped.was_outrun;
    } else if (record->type == RECORD_ERROR && record->error.status != TRACE_STATUS_OUT_OF_MEMORY &&
               !process->sticky.status) {
        process->sticky =
            (struct sticky_error){record->error.status,
                                  catalog_text(process->catalog, record->error.function),
                                  record->offset,
                                  record->time_us,
                                  catalog_origin(process->catalog, record->origin),
                                  record->error.site};
    }
}

static void note_naming(struct process *process, const struct trace_record *record) {
    struct naming *latest = process_latest_naming(process);
    if (record->type == RECORD_NAMING_START) {
        struct naming *naming = g_new(struct naming, 1);
        *naming = (struct naming){.catalog = process->catalog,
                                  .start_offset = record->offset,
                                  .start_us = record->time_us,
                                  .facts = program_facts_new()};
        g_ptr_array_add(process->namings, naming);
    } else if (record->type == RECORD_PROGRAM_FACT && latest) {
        program_facts_add(latest->facts, process->catalog, record);
    } else if (record->type == RECORD_NAMING_END && latest) {
        if (!latest->has_ended)
            latest->shortfall = catalog_text_if_any(process->catalog, record->naming_shortfall);
        latest->has_ended = true;
    }
}

static void naming_free(void *naming) {
    program_facts_free(((struct naming *)naming)->facts);
    g_free(naming);
}

static void note(struct process *process, const struct trace_record *record) {
    catalog_add(process->catalog, record);
    if (process->aliases)
        aliases_see(process->aliases, record);
    note_surroundings(process, record);
    note_naming(process, record);
    accounts_see(process->accounts, process_latest_naming(process), record);
}

static void read_on(struct process *process, bool was_alive) {
    process->header = process->parts.start.header;
    process->end_offset = process->parts.start.end;
    struct records *unread = &process->unread;
    struct trace_record record;
    while (records_next(unread, &record)) {
        if (process->record_count++ == 0)
            process->first_us = record.time_us;
        if (record.type == RECORD_BLOCK_FREE)
            continue;
        if (record.type != RECORD_BLOCK)
            note(process, &record);
        if (!process->parts.start.skips)
            refusal_tracker_see(process->tracker, &record);
    }
    process->last_us = records_time_us(unread);
    process->problem = records_problem(unread);
    process->problem_offset = records_offset(unread);
    process->running = process->header.ending == ENDING_NONE && (was_alive || is_alive(process));
    if (process->running && process->problem == TRACE_CUT) /* it grew while it was being opened */
        process->problem = TRACE_SOUND;
    refusal_tracker_judge(process->tracker);
}

static struct process *load_parts(const char *path, struct parts parts, unsigned skips) {
    struct process *process = g_rc_box_new0(struct process);
    parts.start.skips = skips;
    if ((parts.start.header.compactions || parts.start.header.fresh_from) && !skips) {
        process->aliases = aliases_new();
        parts.start.aliases = aliases_table(process->aliases);
    }
    process->path = g_strdup(path);
    process->parts = parts;
    process->unread = records_of(process);
    process->tracker = refusal_tracker_new(process);
    process->catalog = catalog_new(path, &parts.start.header);
    process->refusals = g_ptr_array_new();
    process->namings = g_ptr_array_new_with_free_func(naming_free);
    process->accounts = accounts_new();
    process->in_flight = g_array_new(false, false, sizeof(struct unreturned_call));
    read_on(process, false);
    return process;
}

static struct process *load(const char *path, unsigned skips, GError **error) {
    struct parts parts;
    return parts_open(&parts, path, error) ? load_parts(path, parts, skips) : NULL;
}

struct process *process_load_final(const char *path) {
    struct parts parts;
    if (!parts_open(&parts, path, NULL))
        return NULL;
    parts_leave_out_loose(&parts);
    return load_parts(path, parts, 0);
}

bool process_catch_up(struct process *process, GError **error) {
    /* Asked first, or one that exits just after its header is read would seem to have no ending. */
    bool was_alive = process->running && is_alive(process);
    if (!parts_extend(&process->parts, process->path, error))
        return false;
    read_on(process, was_alive);
    return true;
}

struct process *process_load(const char *path, GError **error) {
    return load(path, 0, error);
}

struct process *process_load_outline(const char *path) {
    return process_load_without(path, TRAFFIC_ALL);
}

struct process *process_load_without(const char *path, unsigned traffic) {
    return load(path, traffic, NULL);
}

static void clear(void *last) {
    struct process *process = last;
    g_ptr_array_unref(process->refusals);
    refusal_tracker_free(process->tracker);
    g_ptr_array_unref(process->namings);
    accounts_free(process->accounts);
    g_array_unref(process->in_flight);
    g_clear_pointer(&process->aliases, aliases_free);
    catalog_free(process->catalog);
    parts_clear(&process->parts);
    g_free(process->path);
}

struct process *process_share(struct process *process) {
    return g_rc_box_acquire(process);
}

void process_free(struct process *process) { g_rc_box_release_full(process, clear); }
