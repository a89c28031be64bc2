#include "load/run.h"

#include "base/address_room.h"
#include "base/folder.h"
#include "base/numbers.h"
#include "base/parallel.h"

#include <string.h>
#include <sys/stat.h>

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
    FOR_EACH(const char, run, runs) {
        g_autoptr(GPtrArray) traces = folder_entries(run, TRACE_SUFFIX, NULL);
        FOR_EACH(const char, trace, traces) {
            uint64_t start_ns = trace_start_ns(trace);
            if (start_ns >= newest_ns) {
                newest_ns = start_ns;
                g_clear_pointer(&newest, g_ptr_array_unref);
                newest = g_ptr_array_ref(traces);
            }
        }
    }
    return newest;
}

GPtrArray *run_find_traces(const char *path, GError **error) {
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
struct process *process_freshest(struct process *copy) {
    const char *path = catalog_fact(copy->catalog, "local_path");
    if (!path || copy->header.ending != ENDING_NONE || strcmp(path, copy->path) == 0)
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

static void summarise(struct run *run) {
    g_ptr_array_set_size(run->failures, 0);
    run->start_us = UINT64_MAX;
    FOR_EACH(const struct process, process, run->processes) {
        run->start_us = MIN(run->start_us, process_wall_us(process, 0));
        FOR_EACH(struct refusal, refusal, process->refusals)
            if (refusal_is_failure(refusal))
                g_ptr_array_add(run->failures, refusal);
    }
    g_ptr_array_sort(run->failures, by_time);
}

/* Every trace is read, one by one if need be. Where `ulimit -v` cannot hold them all, those that
 * have least to tell are put away again, and still counted. */
struct loader {
    struct run *run;
    const struct filter *filter;
    void (*watch)(guint index, guint count);
    const struct process *own; /* which has to stay */
    uint64_t reserve;          /* of addresses, for making the report; 0 if they are not limited */
};

static uint64_t reserve_for_report(void) {
    uint64_t room = address_room();
    return room == UNLIMITED_ROOM ? 0 : room / 4;
}

static bool passes_filter(const struct loader *loader, const struct process *process) {
    return !loader->filter || filter_passes_process(loader->filter, process);
}

static int interest_in(const struct loader *loader, const struct process *process) {
    const struct trace_header *header = &process->header;
    int trouble = process->sticky.status        ? 3
                  : process_has_failed(process) ? 2
                                                : header->ending != ENDING_EXITED;
    return trouble + 4 * passes_filter(loader, process);
}

/* The most telling one always stays. */
static bool put_one_away(const struct loader *loader) {
    struct run *run = loader->run;
    if (run->processes->len < 2)
        return false;
    summarise(run);
    const struct refusal *main_failure = run_main_failure(run);
    struct process *dullest = run->processes->pdata[0];
    int least = INT_MAX;
    FOR_EACH(struct process, process, run->processes) {
        int interest =
            2 * interest_in(loader, process) + (main_failure && main_failure->process == process);
        if (process != loader->own && interest <= least) {
            least = interest;
            dullest = process;
        }
    }
    left_out_add_read(run->left_out, dullest, passes_filter(loader, dullest));
    g_ptr_array_remove(run->processes, dullest);
    return true;
}

static void make_room(const struct loader *loader, uint64_t bytes) {
    while (address_room() < bytes && put_one_away(loader))
        continue;
}

static uint64_t size_of_files(const GPtrArray *paths, guint first, guint count) {
    uint64_t bytes = 0;
    struct stat file;
    for (guint i = first; i < first + count; i++)
        bytes += stat(paths->pdata[i], &file) == 0 ? (uint64_t)file.st_size : 0;
    return bytes;
}

/* Returns how many of the next traces to read at once. */
static guint make_room_for_batch(const struct loader *loader, const GPtrArray *paths, guint first,
                                 guint most) {
    if (!loader->reserve || size_of_files(paths, first, most) + loader->reserve <= address_room())
        return most;
    uint64_t needed = size_of_files(paths, first, 1) + loader->reserve / 2;
    if (needed < 4 * loader->reserve) /* or nothing that is put away would help */
        make_room(loader, needed);
    return 1;
}

static bool has_process(const struct run *run, const struct process *process) {
    FOR_EACH(const struct process, known, run->processes)
        if (is_same_process(known, process))
            return true;
    return left_out_has(run->left_out, process);
}

static void add_trace(struct run *run, const struct loading *loading) {
    if (!loading->process)
        left_out_add_unreadable(run->left_out, loading->path, loading->error);
    else if (has_process(run, loading->process))
        process_free(loading->process);
    else
        g_ptr_array_add(run->processes, process_freshest(loading->process));
}

/* It is an error if none of them can be read. */
static void add_traces(const struct loader *loader, const GPtrArray *paths, GError **error) {
    enum { BATCH = 8 };
    g_autoptr(GError) first_error = NULL;
    bool has_any = false;
    for (guint first = 0, count = 0; first < paths->len; first += count) {
        struct loading batch[BATCH];
        count = make_room_for_batch(loader, paths, first, MIN(paths->len - first, BATCH));
        for (guint i = 0; i < count; i++)
            batch[i] = (struct loading){.path = paths->pdata[first + i]};
        if (loader->watch)
            loader->watch(first, paths->len);
        parallel_for(count, load_one, batch);
        for (guint i = 0; i < count; i++) {
            if (loader->watch && i)
                loader->watch(first + i, paths->len);
            has_any |= batch[i].process != NULL;
            add_trace(loader->run, &batch[i]);
            first_error = first_error ?: g_steal_pointer(&batch[i].error);
            g_clear_error(&batch[i].error);
        }
        make_room(loader, loader->reserve);
    }
    if (!has_any && first_error)
        g_propagate_error(error, g_steal_pointer(&first_error));
}

static struct run *run_new(GArray *left_out) {
    struct run *run = g_new(struct run, 1);
    *run = (struct run){.processes = g_ptr_array_new_with_free_func((GDestroyNotify)process_free),
                        .failures = g_ptr_array_new(),
                        .left_out = left_out,
                        .unread = g_ptr_array_new_with_free_func(g_free),
                        .folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                         (GDestroyNotify)g_ptr_array_unref),
                        .read_at_us = g_get_real_time()};
    return run;
}

const GPtrArray *run_traces_beside(const struct run *run, const struct process *process) {
    g_autofree char *folder = g_path_get_dirname(process->path);
    return g_hash_table_lookup(run->folders, folder);
}

static struct run *finish(struct run *run) {
    FOR_EACH(const struct process, process, run->processes) {
        if (!run_traces_beside(run, process)) {
            char *folder = g_path_get_dirname(process->path);
            g_hash_table_insert(run->folders, folder, folder_entries(folder, TRACE_SUFFIX, NULL));
        }
    }
    g_ptr_array_sort(run->processes, by_start);
    summarise(run);
    g_ptr_array_set_size(run->unread, 0);
    left_out_describe(run->left_out, run->unread);
    guint missing = left_out_count(run->left_out, false).processes;
    if (missing > left_out_count_passed_over(run->left_out))
        g_ptr_array_add(run->unread, g_strdup_printf("%u of the run's %u processes in all", missing,
                                                     missing + run->processes->len));
    return run;
}

struct run *run_load_around(struct process *own, const GPtrArray *others, GArray *left_out) {
    struct run *run = run_new(left_out);
    g_ptr_array_add(run->processes, process_share(own));
    struct loader loader = {run, .own = own, .reserve = reserve_for_report()};
    add_traces(&loader, others, NULL);
    return finish(run);
}

struct run *run_load_watched(const char *const *paths, size_t count, const struct filter *filter,
                             void (*watch)(guint index, guint count), GError **error) {
    struct run *run = run_new(left_out_new());
    struct loader loader = {run, filter, watch, .reserve = reserve_for_report()};
    GError *problem = NULL;
    for (size_t i = 0; i < count && !problem; i++) {
        g_autoptr(GPtrArray) traces = run_find_traces(paths[i], &problem);
        if (traces)
            add_traces(&loader, traces, &problem);
    }
    if (problem) {
        g_propagate_error(error, problem);
        run_free(run);
        return NULL;
    }
    return finish(run);
}

struct run *run_load(const char *path, GError **error) {
    return run_load_watched(&path, 1, NULL, NULL, error);
}

void run_keep_since(struct run *run, uint64_t realtime_ns) {
    for (guint i = run->processes->len; i-- > 0;) {
        const struct process *process = run->processes->pdata[i];
        if (process_is_on_this_host(process) && process_over_at_us(process) < realtime_ns / 1000)
            g_ptr_array_remove_index(run->processes, i);
    }
    for (guint i = run->left_out->len; i-- > 0;)
        if (g_array_index(run->left_out, struct left_out, i).over_at_us < realtime_ns / 1000)
            g_array_remove_index(run->left_out, i);
    finish(run);
}

void run_free(struct run *run) {
    while (run) {
        struct run *whole = run->whole;
        g_ptr_array_unref(run->failures);
        g_ptr_array_unref(run->processes);
        g_array_unref(run->left_out);
        g_ptr_array_unref(run->unread);
        g_hash_table_unref(run->folders);
        g_free(run);
        run = whole;
    }
}

struct run *run_narrowed(struct run *whole, const struct filter *filter) {
    struct run *run = g_new(struct run, 1);
    *run = *whole;
    run->processes = g_ptr_array_new();
    run->failures = g_ptr_array_new();
    run->left_out = g_array_ref(whole->left_out);
    run->unread = g_ptr_array_ref(whole->unread);
    run->folders = g_hash_table_ref(whole->folders);
    run->whole = whole;
    run->filter = filter;
    FOR_EACH(struct process, process, whole->processes)
        if (filter_passes_process(filter, process))
            g_ptr_array_add(run->processes, process);
    FOR_EACH(struct refusal, failure, whole->failures)
        if (run_shows(run, failure->process,
                      failure->memory == MEMORY_PINNED ? TRACE_ON_HOST : failure->origin.device))
            g_ptr_array_add(run->failures, failure);
    return run;
}

bool run_shows(const struct run *run, const struct process *process, int where) {
    return !run->whole || (g_ptr_array_find(run->processes, process, NULL) &&
                           filter_passes_where(run->filter, process, where));
}

struct head_count run_head_count(const struct run *run) {
    struct head_count count = left_out_count(run->left_out, run->whole != NULL);
    g_autoptr(GHashTable) failed = g_hash_table_new(NULL, NULL);
    FOR_EACH(const struct refusal, failure, run->failures)
        g_hash_table_add(failed, failure->process);
    count.processes += run->processes->len;
    count.failed += g_hash_table_size(failed);
    return count;
}

uint64_t run_end_us(const struct run *run) {
    uint64_t end_us = run->start_us;
    run = run->whole ?: run;
    FOR_EACH(const struct process, process, run->processes)
        end_us = MAX(end_us, process_wall_us(process, process->last_us));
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
        if (process_over_at_us(failure->process) < process_wall_us(latest->process, 0))
            continue;
        if (!g_hash_table_contains(seen, failure->process)) {
            g_hash_table_insert(seen, failure->process, (void *)failure);
            first_fatal = failure->survived ? first_fatal : failure;
        }
        chosen = g_hash_table_lookup(seen, failure->process);
    }
    return first_fatal ?: chosen;
}

bool run_is_simulated(const struct run *run) {
    FOR_EACH(const struct process, process, run->processes)
        if (process_simulated_card(process))
            return true;
    return false;
}
