#include "model/run.h"

#include "model/numbers.h"
#include "model/parallel.h"

#include "model/refusals.h"

#include <string.h>
#include <sys/stat.h>

static int by_name(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}

GPtrArray *folder_entries(const char *folder, const char *suffix, GError **error) {
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) directory = g_dir_open(folder, 0, error);
    for (const char *name = NULL; directory && (name = g_dir_read_name(directory));)
        if (name[0] != '.' && g_str_has_suffix(name, suffix))
            g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    g_ptr_array_sort(paths, by_name);
    return paths;
}

/* The header's clock survives copying. A trace without one still counts, so that its error is
 * shown and an older run is not passed off as the newest. */
static uint64_t trace_start_ns(const char *path) {
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return 0;
    g_autoptr(GMappedFile) mapping = g_mapped_file_new(path, false, NULL);
    struct trace_reader reader;
    if (mapping && trace_reader_open(&reader, g_mapped_file_get_contents(mapping),
                                     g_mapped_file_get_length(mapping)) == TRACE_SOUND)
        return reader.header.start_realtime_ns;
    return (uint64_t)file.st_mtim.tv_sec * 1000000000 + (uint64_t)file.st_mtim.tv_nsec;
}

static GPtrArray *traces_of_newest_run(const char *folder) {
    g_autoptr(GPtrArray) runs = folder_entries(folder, "", NULL);
    GPtrArray *newest = NULL;
    uint64_t newest_ns = 0;
    for (guint i = 0; i < runs->len; i++) {
        g_autoptr(GPtrArray) traces = folder_entries(runs->pdata[i], TRACE_SUFFIX, NULL);
        for (guint j = 0; j < traces->len; j++) {
            uint64_t start_ns = trace_start_ns(traces->pdata[j]);
            if (start_ns >= newest_ns) {
                newest_ns = start_ns;
                g_clear_pointer(&newest, g_ptr_array_unref);
                newest = g_ptr_array_ref(traces);
            }
        }
    }
    return newest;
}

static GPtrArray *find_traces(const char *path, GError **error) {
    if (!g_file_test(path, G_FILE_TEST_IS_DIR)) {
        GPtrArray *one = g_ptr_array_new();
        g_ptr_array_add(one, (void *)path);
        return one;
    }
    g_autoptr(GPtrArray) here = folder_entries(path, TRACE_SUFFIX, error);
    if (*error)
        return NULL;
    GPtrArray *traces = here->len ? g_steal_pointer(&here) : traces_of_newest_run(path);
    if (!traces)
        g_set_error(error, MODEL_ERROR, 0, "%s: no *" TRACE_SUFFIX " file in it or its folders",
                    path);
    return traces;
}

static int by_start(const void *left, const void *right) {
    const struct process *a = *(struct process *const *)left, *b = *(struct process *const *)right;
    return ascending(process_wall_us(a, a->first_us), process_wall_us(b, b->first_us));
}

static int by_time(const void *left, const void *right) {
    const struct refusal *a = *(struct refusal *const *)left, *b = *(struct refusal *const *)right;
    return ascending(process_wall_us(a->process, a->time_us),
                     process_wall_us(b->process, b->time_us));
}

/* A copy on a network file system lags behind the original, which a kill leaves in place. */
static struct process *freshest(struct process *copy) {
    const char *path = catalog_fact(copy->catalog, "local_path");
    if (!path || copy->start.header.ending != ENDING_NONE || strcmp(path, copy->path) == 0)
        return copy;
    struct process *original = process_load(path, NULL);
    if (!original)
        return copy;
    bool same = is_same_process(original, copy);
    process_free(same ? copy : original);
    return same ? original : copy;
}

struct loading {
    const char *path;
    struct process *process;
    GError *error;
};

static void load_one(size_t index, void *all) {
    struct loading *loading = (struct loading *)all + index;
    loading->process = process_load(loading->path, &loading->error);
}

static void add_trace(struct run *run, const struct loading *loading) {
    g_autoptr(GError) error = loading->error;
    struct process *process = loading->process;
    if (!process) {
        g_ptr_array_add(run->unread, g_strdup(error->message));
        return;
    }
    for (guint i = 0; i < run->processes->len; i++)
        if (is_same_process(run->processes->pdata[i], process)) {
            process_free(process);
            return;
        }
    g_ptr_array_add(run->processes, freshest(process));
}

static void add_traces(struct run *run, const GPtrArray *paths,
                       void (*watch)(guint index, guint count)) {
    enum { BATCH = 8 };
    for (guint first = 0; first < paths->len; first += BATCH) {
        struct loading batch[BATCH];
        guint count = MIN(paths->len - first, BATCH);
        for (guint i = 0; i < count; i++)
            batch[i] = (struct loading){.path = paths->pdata[first + i]};
        if (watch)
            watch(first, paths->len);
        parallel_for(count, load_one, batch);
        for (guint i = 0; i < count; i++) {
            if (watch && i)
                watch(first + i, paths->len);
            add_trace(run, &batch[i]);
        }
    }
}

static void summarise(struct run *run) {
    g_ptr_array_set_size(run->failures, 0);
    run->start_us = UINT64_MAX;
    for (guint i = 0; i < run->processes->len; i++) {
        run->start_us = MIN(run->start_us, process_wall_us(run->processes->pdata[i], 0));
        const GPtrArray *refusals = ((const struct process *)run->processes->pdata[i])->refusals;
        for (guint j = 0; j < refusals->len; j++)
            if (refusal_is_failure(refusals->pdata[j]))
                g_ptr_array_add(run->failures, refusals->pdata[j]);
    }
    g_ptr_array_sort(run->failures, by_time);
}

static struct run *run_new(void) {
    struct run *run = g_new(struct run, 1);
    *run = (struct run){.processes = g_ptr_array_new_with_free_func((GDestroyNotify)process_free),
                        .failures = g_ptr_array_new(),
                        .unread = g_ptr_array_new_with_free_func(g_free),
                        .read_at_us = g_get_real_time()};
    return run;
}

static struct run *finish(struct run *run) {
    g_ptr_array_sort(run->processes, by_start);
    summarise(run);
    return run;
}

struct run *run_load_around(const struct run *own, const GPtrArray *traces) {
    struct run *run = run_new();
    struct process *process = own->processes->pdata[0];
    g_ptr_array_add(run->processes, process_share(process));
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    for (guint i = 0; i < traces->len; i++)
        if (strcmp(traces->pdata[i], catalog_home_path(process->catalog)) != 0)
            g_ptr_array_add(others, traces->pdata[i]);
    add_traces(run, others, NULL);
    return finish(run);
}

struct run *run_load_watched(const char *const *paths, size_t count,
                             void (*watch)(guint index, guint count), GError **error) {
    struct run *run = run_new();
    GError *problem = NULL;
    for (size_t i = 0; i < count && !problem; i++) {
        g_autoptr(GPtrArray) traces = find_traces(paths[i], &problem);
        guint unread = run->unread->len;
        if (traces)
            add_traces(run, traces, watch);
        if (traces && run->unread->len - unread == traces->len)
            problem = g_error_new_literal(MODEL_ERROR, 0, run->unread->pdata[unread]);
    }
    if (problem) {
        g_propagate_error(error, problem);
        run_free(run);
        return NULL;
    }
    return finish(run);
}

struct run *run_load_all(const char *const *paths, size_t count, GError **error) {
    return run_load_watched(paths, count, NULL, error);
}

struct run *run_load(const char *path, GError **error) {
    return run_load_all(&path, 1, error);
}

static bool ended_before(const struct process *process, uint64_t wall_us) {
    uint64_t end_us = MAX(process->last_us, process->start.header.ended_us);
    return !process->running && process_wall_us(process, end_us) < wall_us;
}

void run_keep_since(struct run *run, uint64_t realtime_ns) {
    for (guint i = run->processes->len; i-- > 0;) {
        const struct process *process = run->processes->pdata[i];
        if (process_is_on_this_host(process) && ended_before(process, realtime_ns / 1000))
            g_ptr_array_remove_index(run->processes, i);
    }
    summarise(run);
}

void run_free(struct run *run) {
    while (run) {
        struct run *whole = run->whole;
        g_ptr_array_unref(run->failures);
        g_ptr_array_unref(run->processes);
        g_ptr_array_unref(run->unread);
        g_free(run);
        run = whole;
    }
}

struct run *run_narrowed(struct run *whole, const struct filter *filter) {
    struct run *run = g_new(struct run, 1);
    *run = *whole;
    run->processes = g_ptr_array_new();
    run->failures = g_ptr_array_new();
    run->unread = g_ptr_array_ref(whole->unread);
    run->whole = whole;
    run->filter = filter;
    for (guint i = 0; i < whole->processes->len; i++)
        if (filter_passes_process(filter, whole->processes->pdata[i]))
            g_ptr_array_add(run->processes, whole->processes->pdata[i]);
    for (guint i = 0; i < whole->failures->len; i++) {
        struct refusal *failure = whole->failures->pdata[i];
        if (run_shows(run, failure->process,
                      failure->memory == MEMORY_PINNED ? TRACE_ON_HOST : failure->origin.device))
            g_ptr_array_add(run->failures, failure);
    }
    return run;
}

bool run_shows(const struct run *run, const struct process *process, int where) {
    return !run->whole || (g_ptr_array_find(run->processes, process, NULL) &&
                           filter_passes_place(run->filter, process, where));
}

uint64_t run_end_us(const struct run *run) {
    uint64_t end_us = run->start_us;
    run = run->whole ?: run;
    for (guint i = 0; i < run->processes->len; i++) {
        const struct process *process = run->processes->pdata[i];
        end_us = MAX(end_us, process_wall_us(process, process->last_us));
    }
    return end_us;
}

const struct refusal *run_main_failure(const struct run *run) {
    if (run->failures->len == 0)
        return NULL;
    const struct refusal *latest = run->failures->pdata[run->failures->len - 1];
    const struct refusal *chosen = NULL, *first_fatal = NULL;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL); /* each process's last failure */
    for (guint i = run->failures->len; i-- > 0;) {
        const struct refusal *failure = run->failures->pdata[i];
        if (ended_before(failure->process, process_wall_us(latest->process, 0)))
            continue;
        if (!g_hash_table_contains(seen, failure->process)) {
            g_hash_table_insert(seen, failure->process, (void *)failure);
            first_fatal = failure->survived ? first_fatal : failure;
        }
        chosen = g_hash_table_lookup(seen, failure->process);
    }
    return first_fatal ?: chosen;
}
