/* detect FILE TRACE: runs that rule at the trace's last allocation, whether or not a report would
 * ask it then. Prints its weight, the count of repetitions, and the figures of a finding. */
#include "causes/cause.h"
#include "causes/table.h"
#include "measure/repetitions.h"

#include <err.h>
#include <stdio.h>
#include <string.h>

static const struct cause *cause_named(const char *wanted) {
#define MATCH(file, name, occasion)                                                                \
    extern const struct cause file##_cause;                                                        \
    if (strcmp(wanted, #file) == 0)                                                                \
        return &file##_cause;
    CAUSES(MATCH)
    errx(1, "no cause is named %s", wanted);
}

static uint64_t last_allocation_us(const struct process *process) {
    struct records records = records_of(process);
    struct trace_record record;
    uint64_t time_us = 0;
    while (records_next(&records, &record))
        time_us = record.type == RECORD_BLOCK ? record.time_us : time_us;
    return time_us;
}

int main(int count, char **arguments) {
    static const char *const weights[] = {
        [ABSENT] = "absent", [CONTRIBUTES] = "contributes", [ROOT] = "root"};
    const struct cause *cause = cause_named(arguments[1]);
    GError *error = NULL;
    struct run *run = run_load(arguments[2], &error);
    if (!run)
        errx(1, "%s", error->message);
    struct moment moment = {AT_TIME, last_allocation_us(run->processes->pdata[0])};
    struct scene *scene = scene_new(run, moment, NULL);
    struct analysis *analysis = analysis_new(scene, subject_of(scene));

    g_autofree void *figures = g_malloc0(cause->size);
    enum weight weight = cause->detect(analysis, figures);
    struct finding finding = finding_new(arguments[1]);
    if (weight != ABSENT)
        cause->explain(analysis, figures, &finding);
    printf("{\"weight\": \"%s\", \"repetitions\": %" PRIu64, weights[weight],
           repetitions_of(analysis)->count);
    for (guint i = 0; i < finding.figures->len; i++) {
        const struct figure *figure = &g_array_index(finding.figures, struct figure, i);
        printf(", \"%s\": %" PRIu64, figure->name, figure->whole);
    }
    puts("}");
    finding_clear(&finding);
    analysis_free(analysis);
    scene_free(scene);
    run_free(run);
}
