#include "cli/save_symbols.h"

#include "load/quotes.h"

/* Someone is waiting, and a huge program's debug information is slow to search. The next save goes
 * on from where this one stops. */
enum { TIME_LIMIT_US = 5 * 1000 * 1000 };

static void save_by(const struct process *process, int64_t deadline_us) {
    quotes_collect(process);
    catalog_describe_all(process->catalog, deadline_us);
    sidecar_write(catalog_sidecar(process->catalog));
}

static void save_each(const struct run *run, bool (*is_due)(const struct process *)) {
    int64_t deadline_us = g_get_monotonic_time() + TIME_LIMIT_US;
    FOR_EACH(const struct process, process, run->processes)
        if (is_due(process))
            save_by(process, deadline_us);
}

void save_symbols(const struct process *process) {
    save_by(process, g_get_monotonic_time() + TIME_LIMIT_US);
}

void save_symbols_of_host(const struct run *run) { save_each(run, process_is_on_this_host); }

void save_symbols_of_traces(const GPtrArray *paths) {
    int64_t deadline_us = g_get_monotonic_time() + TIME_LIMIT_US;
    for (guint i = 0; i < paths->len && g_get_monotonic_time() < deadline_us; i++) {
        struct process *process = process_load_outline(paths->pdata[i]);
        if (process)
            save_by(process, deadline_us);
        g_clear_pointer(&process, process_free);
    }
}

static bool has_its_first_name(const struct process *process) {
    const char *host = catalog_fact(process->catalog, "host");
    g_autofree char *name = g_path_get_basename(catalog_home_path(process->catalog));
    g_autofree char *start = g_strdup_printf("%s-%u", host ?: "", process->header.pid);
    return g_str_has_prefix(name, start);
}

void save_symbols_on_replay(const struct run *run) { save_each(run, has_its_first_name); }
