#include "output/text/first_screen.h"

#include "output/text/findings.h"
#include "output/text/headroom.h"
#include "output/text/run.h"
#include "output/text/stacks.h"
#include "output/text/summary.h"

static const char *title_of(const struct diagnosis *diagnosis) {
    const struct scene *scene = diagnosis->scene;
    if (!diagnosis->title) {
        const char *moment = scene->kind == AT_END    ? "the end, "
                             : scene->kind == AT_PEAK ? "the peak, "
                                                      : "";
        return phrase("%s; memory at %s%s into the run", diagnosis->tally, moment,
                      phrase_duration(scene->time_us));
    }
    const struct process *process = forecast_in(diagnosis) ?: scene->lead_state->process;
    guint count = scene->run->failures->len, index = 0;
    bool is_numbered = scene->kind == AT_FAILURE && count > 1 &&
                       g_ptr_array_find(scene->run->failures, scene->failure, &index);
    bool is_named = scene->states->len > 1 || process_rank(process);
    return phrase("%s%s%s", diagnosis->title,
                  is_numbered ? phrase(" (failure %u of %u)", index + 1, count) : "",
                  is_named ? phrase(" [%s]", phrase_process(process)) : "");
}

static void add_title(struct parts *parts, const struct diagnosis *diagnosis) {
    struct screen *screen = parts_add(parts, TOPIC_TITLE, RANK_ESSENTIAL);
    enum style style = diagnosis->title ? ALARM : STRONG;
    screen_put(screen, style, "oomtrace: ");
    screen_styled_paragraph(screen, style, title_of(diagnosis));
}

static void add_remark(struct parts *parts, enum rank rank, const char *text) {
    struct screen *screen = parts_add(parts, TOPIC_EVENT, rank);
    screen_put(screen, PLAIN, "    ");
    screen_paragraph(screen, text);
}

/* The program's own error message may not have sounded like this failure. */
static void add_how_it_arrived(struct parts *parts, const struct refusal *failure) {
    if (failure->words && !failure->disguise)
        add_remark(
            parts, RANK_ESSENTIAL,
            phrase("The error says \"%s\", and no refused call explains it.", failure->words));
    if (failure->function && failure->status != TRACE_STATUS_OUT_OF_MEMORY)
        add_remark(parts, RANK_ESSENTIAL,
                   phrase("The driver gave %s, as it can when it refuses memory.",
                          phrase_error(failure->status)));
    if (failure->first_try && !failure->pool)
        add_remark(parts, RANK_ESSENTIAL,
                   phrase("That is the last of %u tries, down from %s. It may need less than that.",
                          failure->driver_refusals, phrase_bytes(failure->first_try)));
    if (failure->disguise)
        add_remark(
            parts, RANK_ESSENTIAL,
            phrase("The error says \"%s\", which here means out of memory.", failure->disguise));
}

static void put_request(struct screen *screen, const struct scene *scene) {
    const struct refusal *failure = scene->failure;
    const struct shape *shape = catalog_shape(failure->process->catalog, failure->site.shape);
    if (failure->bytes)
        screen_put(screen, STRONG, "  Asked %s %s",
                   failure->memory == MEMORY_PINNED ? "to pin" : "for",
                   phrase_bytes(failure->bytes));
    else
        screen_put(screen, STRONG, "  Asked for an unknown amount");
    if (shape)
        screen_put(screen, PLAIN, "  %s", phrase_shape(shape));
    struct operation operation = identify_operation(scene->lead_state->identifier, failure->site);
    if (operation.op || operation.node)
        screen_put(screen, PLAIN, "  %s", phrase_operation(operation));
    if (!failure->pool && failure->function)
        screen_put(screen, PLAIN, "  with %s", refusal_api_name(failure));
    if (scene->lead_state->memory->phase)
        screen_put(screen, PLAIN, "  during %s", scene->lead_state->memory->phase);
    screen_end_line(screen);
}

static void add_failure(struct parts *parts, const struct scene *scene) {
    const struct refusal *failure = scene->failure;
    const struct process *process = failure->process;
    put_request(parts_add(parts, TOPIC_EVENT, RANK_ESSENTIAL), scene);
    add_key_frames(parts, process, catalog_stack(process->catalog, failure->site));
    add_how_it_arrived(parts, failure);
    if (failure->outcome == REFUSAL_FATAL || failure->outcome == REFUSAL_LAST)
        add_remark(parts, RANK_FIRST,
                   phrase("That thread allocated nothing more, and the process %s.",
                          ending_of(scene, process)));
}

static void add_error(struct parts *parts, const struct process *process) {
    const struct sticky_error *error = &process->sticky;
    screen_line(parts_add(parts, TOPIC_EVENT, RANK_ESSENTIAL), STRONG, "  First seen in %s, on %s",
                process_call_name(process, error->site.native_stack, error->function),
                phrase_device(error->origin.device));
    add_key_frames(parts, process, catalog_stack(process->catalog, error->site));
}

/* A framework has found by its own sums that it would not fit, and so asked for nothing. */
static bool is_own_check(const struct diagnosis *diagnosis) {
    const struct refusal *failure = diagnosis->analysis->request;
    return failure && failure->words && !failure->driver_refusals && diagnosis->findings->len &&
           g_array_index(diagnosis->findings, struct finding, 0).title;
}

struct parts *first_screen_parts(const struct diagnosis *diagnosis, struct report_options options) {
    const struct scene *scene = diagnosis->scene;
    struct parts *parts = parts_new(options.colour);
    add_title(parts, diagnosis);
    parts_add_space(parts);
    if (is_own_check(diagnosis))
        add_remark(parts, RANK_ESSENTIAL, phrase("The error says \"%s\".", scene->failure->words));
    else if (scene->kind == AT_FAILURE)
        add_failure(parts, scene);
    else if (scene->kind == AT_ERROR)
        add_error(parts, scene->broken);
    else if (scene->kind == AT_END)
        add_abrupt_endings(parts, scene);
    add_how_many_failed(parts, scene);
    /* What a leak is about to take is no headroom. */
    if (!forecast_in(diagnosis) || !forecast_in(diagnosis)->running)
        add_headroom(parts, scene);

    parts_add_space(parts);
    if (diagnosis->findings->len)
        add_finding(parts, diagnosis->analysis,
                    &g_array_index(diagnosis->findings, struct finding, 0));
    add_other_findings(parts, diagnosis->findings);
    add_notes(parts, scene);

    /* Where nothing went wrong, the tables themselves come next. */
    if (scene->lead && (diagnosis->title || options.first_screen_only)) {
        parts_add_space(parts);
        add_summary(parts, diagnosis, report_rows(options, scene->lead->live->len));
    }
    return parts;
}
