#include "cli/replay/total_bound.h"

#include "base/folder.h"
#include "base/phrase.h"
#include "base/sort.h"
#include "cli/own_files.h"
#include "cli/replay/old_runs.h"
#include "cli/run_files.h"
#include "cli/terminal.h"
#include "load/glance.h"
#include "system/local_folder.h"
#include "system/settings.h"
#include "trace/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SMALLEST_TOTAL = 1 << 20, MOST_FILES = 4, BLOCK_SIZE = 512 };

enum life { OVER, OF_LIVE_JOB, ALIVE, UNKNOWABLE };

/* A trace with the files that go with it, or a file that stands alone. */
struct item {
    const char *folder;
    const char *paths[MOST_FILES];
    uint64_t bytes;
    uint64_t start_us, last_us; /* since 1970. Only a trace has a start. */
    enum life life;
    bool is_removed;
};

static uint64_t changed_us(const struct stat *file) {
    return (uint64_t)file->st_mtim.tv_sec * G_USEC_PER_SEC + file->st_mtim.tv_nsec / 1000;
}

static bool add_file(struct item *item, const char *path, struct stat *file) {
    if (lstat(path, file) != 0 || !S_ISREG(file->st_mode))
        return false;
    size_t count = 0;
    while (item->paths[count])
        count++;
    item->paths[count] = intern(path);
    item->bytes += MAX((uint64_t)file->st_size, (uint64_t)file->st_blocks * BLOCK_SIZE);
    return true;
}

/* /proc does not show another container's processes, but the kernel knows who has a local file. */
static enum life life_of(const struct glance *glance) {
    if (glance->is_alive)
        return ALIVE;
    bool is_mapped_here = !glance->is_recorded_elsewhere && folder_is_local(glance->path);
    enum file_use use = is_mapped_here ? file_use(glance->path) : USE_UNKNOWN;
    if (use != USE_UNKNOWN)
        return use == USED ? ALIVE : OVER;
    if (glance->header.ending != ENDING_NONE)
        return OVER;
    if (!glance_is_on_this_host(glance))
        return UNKNOWABLE;
    return file_use(glance->original) == USED ? ALIVE : OVER;
}

/* A trace under another name is someone's own copy. */
static bool has_its_first_name(const struct glance *glance) {
    g_autofree char *name = g_path_get_basename(glance->path);
    g_autofree char *host = glance->host ? g_regex_escape_string(glance->host, -1) : g_strdup(".*");
    return g_regex_match_simple(
        phrase("^%s-%u(-[0-9]+)?\\" TRACE_SUFFIX "$", host, glance->header.pid), name, G_REGEX_RAW,
        0);
}

static bool is_sidecar(const char *path) {
    return g_str_has_suffix(path, SIDECAR_SUFFIX) && file_opens_with(path, SIDECAR_OPENING);
}

static const char *with_suffix(const char *path, const char *old, const char *new) {
    return phrase("%.*s%s", (int)(strlen(path) - strlen(old)), path, new);
}

static bool describe_trace(struct item *item, const struct glance *glance) {
    struct stat file;
    if (!glance->is_readable || !has_its_first_name(glance) || !add_file(item, glance->path, &file))
        return false;
    const char *sidecar = with_suffix(glance->path, TRACE_SUFFIX, SIDECAR_SUFFIX);
    const char *compacted = phrase("%s" COMPACTED_SUFFIX, glance->path);
    g_autofree char *mark = trouble_mark_path(glance->path);
    if (is_sidecar(sidecar))
        add_file(item, sidecar, &file);
    if (file_opens_with(compacted, TRACE_MAGIC))
        add_file(item, compacted, &file);
    if (is_own_stamp(mark))
        add_file(item, mark, &file);
    item->start_us = glance->header.start_realtime_ns / 1000;
    item->last_us = glance->written_us;
    item->life = life_of(glance);
    return true;
}

/* Reports are small, and outlast the traces that they were made from. */
static void add_lone_files(GArray *items, const char *folder, const struct item *all_traces) {
    g_autoptr(GDir) directory = g_dir_open(folder, 0, NULL);
    for (const char *name = NULL; directory && (name = g_dir_read_name(directory));) {
        const char *path = phrase("%s/%s", folder, name);
        struct item item = {.folder = folder};
        struct stat file;
        bool is_report = is_own_report(path);
        bool is_alone = is_report ||
                        (!g_str_has_suffix(name, TROUBLE_MARK_SUFFIX) && is_own_stamp(path)) ||
                        (is_sidecar(path) &&
                         lstat(with_suffix(path, SIDECAR_SUFFIX, TRACE_SUFFIX), &file) != 0);
        if (!is_alone || !add_file(&item, path, &file))
            continue;
        item.last_us = MAX(changed_us(&file), is_report ? all_traces->last_us + 1 : 0);
        bool is_needed = is_report || item.last_us > all_traces->start_us;
        item.life = is_needed ? all_traces->life : OVER;
        g_array_append_val(items, item);
    }
}

/* A live rank's report needs the ranks that ran with it, and most of all the first to fail. Those
 * that began only after that one ended may be restarts, of which there is no end, so they stay only
 * briefly. */
static void spare_live_job(struct item *traces, size_t count, uint64_t live_start_us) {
    uint64_t first_end_us = UINT64_MAX;
    for (const struct item *trace = traces; trace < traces + count; trace++)
        if (trace->life == OVER && trace->last_us > live_start_us)
            first_end_us = MIN(first_end_us, trace->last_us);
    for (struct item *trace = traces; trace < traces + count; trace++)
        if (trace->life == OVER && trace->last_us > live_start_us &&
            (trace->start_us < first_end_us ||
             trace_within_blame_window(trace->last_us, (uint64_t)g_get_real_time())))
            trace->life = OF_LIVE_JOB;
}

static void add_run(GArray *items, const char *folder) {
    struct stat file;
    if (lstat(folder, &file) != 0 || !S_ISDIR(file.st_mode) || !run_is_where_it_was_made(folder))
        return;
    struct item all_traces = {.start_us = UINT64_MAX}; /* it starts with the oldest live one */
    guint first = items->len;
    g_autoptr(GPtrArray) glances = glances_in(folder);
    FOR_EACH(const struct glance, glance, glances) {
        struct item item = {.folder = folder};
        if (!describe_trace(&item, glance))
            continue;
        g_array_append_val(items, item);
        all_traces.last_us = MAX(all_traces.last_us, item.last_us);
        if (item.life == ALIVE)
            all_traces.start_us = MIN(all_traces.start_us, item.start_us);
        all_traces.life = MAX(all_traces.life, item.life);
    }
    if (items->len > first)
        spare_live_job(&g_array_index(items, struct item, first), items->len - first,
                       all_traces.start_us);
    add_lone_files(items, folder, &all_traces);
}

/* Only if nothing but oomtrace's notes is left in it. */
static void remove_folder(const char *folder) {
    const char *ignore = phrase("%s/.gitignore", folder);
    char content[4] = "";
    bool is_own_ignore = read_regular_file(ignore, content, 3) > 0 && strcmp(content, "*\n") == 0;
    g_autoptr(GDir) directory = g_dir_open(folder, 0, NULL);
    for (const char *name = NULL; directory && (name = g_dir_read_name(directory));)
        if (strcmp(name, UNNAMED_MARKER) != 0 && strcmp(name, NAMED_MARKER) != 0 &&
            !(is_own_ignore && strcmp(name, ".gitignore") == 0))
            return;
    unlink(phrase("%s/" UNNAMED_MARKER, folder));
    unlink(phrase("%s/" NAMED_MARKER, folder));
    unlink(ignore);
    rmdir(folder);
}

/* Returns the bytes that came free. The trace goes last, so a kill leaves no file that is lost. */
static uint64_t remove_item(struct item *item) {
    if (item->life != OVER || item->is_removed)
        return 0;
    for (size_t i = MOST_FILES; i-- > 0;)
        if (item->paths[i])
            item->is_removed = unlink(item->paths[i]) == 0;
    remove_folder(item->folder);
    return item->is_removed ? item->bytes : 0;
}

/* A report from only some of a job's ranks would mislead, so those that ended together go together.
 */
static bool ended_with(const struct item *first, const struct item *other) {
    return first->start_us && other->start_us && other->folder == first->folder &&
           other->start_us < first->last_us &&
           trace_within_blame_window(first->last_us, other->last_us);
}

static const struct item *newest_ended_trace(const GArray *items) {
    const struct item *newest = NULL;
    FOR_EACH(const struct item, item, items)
        newest = item->start_us && item->life == OVER ? item : newest;
    return newest;
}

/* A service that is restarted will most likely write as much as it did the last time. */
static uint64_t expected_growth(const GArray *items, const struct item *newest) {
    uint64_t growth = 0;
    FOR_EACH(const struct item, item, items)
        if (newest && item->start_us > newest->last_us && item->life == ALIVE)
            growth += bytes_less(newest->bytes, item->bytes);
    return growth;
}

static void remove_oldest(GArray *items, uint64_t bound) {
    SORT_BY(struct item, last_us, ascending, items);
    const struct item *newest = newest_ended_trace(items);
    uint64_t total = 0, growth = expected_growth(items, newest);
    FOR_EACH(const struct item, item, items)
        total += item->bytes;
    FOR_EACH(struct item, item, items) {
        /* A guess is no reason to lose the latest crash. */
        if (item == newest || (newest && ended_with(item, newest)))
            growth = 0;
        if (total + growth <= bound)
            return;
        total -= remove_item(item);
        for (guint i = item_index + 1; item->is_removed && i < items->len; i++) {
            struct item *other = &g_array_index(items, struct item, i);
            total -= ended_with(item, other) ? remove_item(other) : 0;
        }
    }
}

static void complain_of_unknowable(const GArray *items, const char *runs, uint64_t bound) {
    uint64_t bytes = 0;
    FOR_EACH(const struct item, item, items)
        bytes += item->life == UNKNOWABLE ? item->bytes : 0;
    if (bytes > bound)
        say("oomtrace: %s is over OOMTRACE_MAX_TOTAL: %s of it is from other hosts' processes that "
            "may still be running. Remove those traces yourself if they are not.",
            runs, phrase_bytes(bytes));
}

/* 0 if there is none. */
static uint64_t bound_wanted(bool complains) {
    const char *text = setting("OOMTRACE_MAX_TOTAL");
    uint64_t bytes = 0;
    const char *problem = text ? size_problem(text, SMALLEST_TOTAL, &bytes) : NULL;
    if (text && bytes < SMALLEST_TOTAL && complains)
        say("oomtrace: ignoring OOMTRACE_MAX_TOTAL=%s: give a size from 1M up, such as 512M or "
            "20G. %s",
            text, problem ?: "It is too small");
    return bytes < SMALLEST_TOTAL || setting(DRY_RUN_VARIABLE) ? 0 : bytes;
}

void keep_within_total(const char *folder, bool complains) {
    uint64_t bound = bound_wanted(complains);
    g_autofree char *runs = g_path_get_dirname(folder);
    int lock = bound ? open(runs, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (lock < 0)
        return;
    /* Of ranks that start together, one is enough. */
    if (flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) {
        STRINGS_SCOPE;
        g_autoptr(GArray) items = g_array_new(false, false, sizeof(struct item));
        g_autoptr(GPtrArray) folders = folder_entries(runs, "", NULL);
        FOR_EACH(const char, path, folders)
            add_run(items, path);
        remove_oldest(items, bound);
        if (complains)
            complain_of_unknowable(items, runs, bound);
    }
    close(lock);
}
