#include "model/run.h"

#include "model/refusals.h"

#include <string.h>
#include <sys/stat.h>

static int by_name(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static GPtrArray *entries_of(const char *folder, const char *suffix, GError **error) {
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
    g_autoptr(GPtrArray) runs = entries_of(folder, "", NULL);
    GPtrArray *newest = NULL;
    uint64_t newest_ns = 0;
    for (guint i = 0; i < runs->len; i++) {
        g_autoptr(GPtrArray) traces = entries_of(runs->pdata[i], TRACE_SUFFIX, NULL);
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
    g_autoptr(GPtrArray) here = entries_of(path, TRACE_SUFFIX, error);
    if (*error)
        return NULL;
    GPtrArray *traces = here->len ? g_steal_pointer(&here) : traces_of_newest_run(path);
    if (!traces)
        g_set_error(error, MODEL_ERROR, 0, "%s: no *" TRACE_SUFFIX " file in it or its folders",
                    path);
    return traces;
}

static int compare(uint64_t a, uint64_t b) { return (a > b) - (a < b); }

static int by_start(const void *left, const void *right) {
    const struct process *a = *(struct process *const *)left, *b = *(struct process *const *)right;
    return compare(process_wall_us(a, a->first_us), process_wall_us(b, b->first_us));
}

static int by_time(const void *left, const void *right) {
    const struct refusal *a = *(struct refusal *const *)left, *b = *(struct refusal *const *)right;
    return compare(process_wall_us(a->process, a->time_us),
                   process_wall_us(b->process, b->time_us));
}

static void add_trace(struct run *run, const char *path) {
    g_autoptr(GError) error = NULL;
    struct process *process = process_load(path, &error);
    if (!process) {
        g_ptr_array_add(run->unread, g_strdup(error->message));
        return;
    }
    g_ptr_array_add(run->processes, process);
    for (guint i = 0; i < process->refusals->len; i++)
        if (refusal_is_failure(process->refusals->pdata[i]))
            g_ptr_array_add(run->failures, process->refusals->pdata[i]);
}

struct run *run_load(const char *path, GError **error) {
    g_autoptr(GPtrArray) traces = find_traces(path, error);
    if (!traces)
        return NULL;
    struct run *run = g_new(struct run, 1);
    *run = (struct run){g_ptr_array_new_with_free_func((GDestroyNotify)process_free),
                        g_ptr_array_new(), g_ptr_array_new_with_free_func(g_free)};
    for (guint i = 0; i < traces->len; i++)
        add_trace(run, traces->pdata[i]);
    if (run->processes->len == 0) {
        g_set_error_literal(error, MODEL_ERROR, 0, run->unread->pdata[0]);
        run_free(run);
        return NULL;
    }
    g_ptr_array_sort(run->processes, by_start);
    g_ptr_array_sort(run->failures, by_time);
    return run;
}

void run_free(struct run *run) {
    g_ptr_array_unref(run->failures);
    g_ptr_array_unref(run->processes);
    g_ptr_array_unref(run->unread);
    g_free(run);
}

const struct refusal *run_main_failure(const struct run *run) {
    const struct refusal *chosen = NULL;
    for (guint i = 0; i < run->failures->len; i++) {
        const struct refusal *failure = run->failures->pdata[i];
        if (!chosen || failure->process == chosen->process)
            chosen = failure;
    }
    return chosen;
}

guint run_trace_count(const char *folder) {
    g_autoptr(GPtrArray) traces = entries_of(folder, TRACE_SUFFIX, NULL);
    return traces->len;
}
