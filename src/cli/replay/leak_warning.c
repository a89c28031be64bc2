#include "cli/replay/leak_warning.h"

#include "cli/run_files.h"
#include "cli/terminal.h"
#include "load/process_load.h"
#include "measure/thresholds.h"
#include "output/text/warning.h"

#include <stdio.h>
#include <unistd.h>

struct look {
    char *warning;    /* NULL unless a leak is pressing */
    uint64_t gain_us; /* its latest */
    bool is_near;
};

static void look_at(struct look *look, const struct process *process, int device,
                    const char *folder) {
    struct trend *trend = trend_new(process, device, UNKNOWN_TIME);
    look->is_near |= trend->ripeness >= NEAR_RIPENESS;
    if (trend->level == TREND_PRESSING) {
        look->warning = warning_text(trend, folder, wants_colour(STDERR_FILENO));
        look->gain_us = trend->rise.pace.latest_us;
    }
    trend_free(trend);
}

/* If the failure has come meanwhile, its own report is on the screen. */
static bool has_failed_since(struct process *process, uint64_t time_us) {
    if (!process_catch_up(process, NULL))
        return false;
    FOR_EACH(const struct refusal, refusal, process->refusals)
        if (refusal->time_us >= time_us && refusal_is_failure(refusal))
            return true;
    return false;
}

bool look_for_leak(const char *trace) {
    struct process *process = process_load(trace, NULL);
    if (!process)
        return false;
    g_autofree char *folder = g_path_get_dirname(catalog_home_path(process->catalog));
    struct look look = {0};
    for (int device = 0; device < TRACE_MAX_DEVICES && !look.warning; device++)
        if (catalog_card(process->catalog, device)->capacity)
            look_at(&look, process, device, folder);
    g_autofree char *warning = look.warning;
    if (warning && !has_failed_since(process, look.gain_us) &&
        claim_warning(folder, process->header.pid, process_wall_us(process, 0)))
        (void)fputs(warning, stderr);
    process_free(process);
    return look.is_near && !warning;
}
