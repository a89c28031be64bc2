/* The answer comes first and fits one screen; the evidence follows. A report on a failure tells
 * nothing that happened later, so the live one and a replayed one read the same. */
#include "diagnose/caveats.h"
#include "diagnose/findings.h"
#include "diagnose/phrases.h"
#include "report/text_holdings.h"
#include "report/text_stacks.h"

enum { TEXT_COLUMN = 8 };

static const char *failure_title(const struct refusal *failure) {
    const char *device = phrase_device(failure->origin.device);
    if (failure->memory == MEMORY_PINNED)
        return "pinned host memory ran out, not the GPU";
    if (failure->memory == MEMORY_ADDRESSES)
        return "CUDA could not reserve or map addresses";
    if (failure->driver_refusals == 0)
        return phrase("PyTorch refused to allocate on %s", device);
    return phrase("%s ran out of memory", device);
}

static const char *process_name(const struct process *process) {
    const char *rank = catalog_fact(process->catalog, "RANK");
    return phrase("%spid %u on %s", rank ? phrase("rank %s, ", rank) : "",
                  process->start.header.pid,
                  catalog_fact(process->catalog, "host") ?: "an unknown host");
}

static const char *ending_of(const struct process *process) {
    const struct trace_header *header = &process->start.header;
    if (header->ending == ENDING_EXITED)
        return phrase("exited with status %u", header->exit_status);
    if (header->ending == ENDING_ABORTED)
        return "aborted";
    return process->running ? "is still running" : "left no record of how it ended";
}

static void put_title(struct page *page, const struct scene *scene) {
    guint count = scene->run->failures->len;
    if (scene->kind == AT_FAILURE) {
        guint index = 0;
        g_ptr_array_find(scene->run->failures, scene->failure, &index);
        page_put(page, ALARM, "oomtrace: %s", failure_title(scene->failure));
        if (count > 1)
            page_put(page, PLAIN, " (failure %u of %u)", index + 1, count);
        if (scene->states->len > 1 || catalog_fact(scene->failure->process->catalog, "RANK"))
            page_put(page, PLAIN, " [%s]", process_name(scene->failure->process));
        page_end_line(page);
        return;
    }
    const char *moment = scene->kind == AT_END    ? "the end, "
                         : scene->kind == AT_PEAK ? "the peak, "
                                                  : "";
    page_line(page, STRONG, "oomtrace: %s recorded; memory at %s%s into the run",
              count ? phrase_count(count, "failure") : "no failure", moment,
              phrase_duration(scene->time_us));
}

static void put_request(struct page *page, const struct refusal *failure) {
    const struct process *process = failure->process;
    const struct shape *shape = catalog_shape(process->catalog, failure->site.shape);
    page_end_line(page);
    page_put(page, STRONG, "  Asked %s %s", failure->memory == MEMORY_PINNED ? "to pin" : "for",
             phrase_bytes(failure->bytes));
    if (shape)
        page_put(page, PLAIN, "  %s", phrase_shape(shape));
    if (!failure->from_pool)
        page_put(page, PLAIN, "  with %s", refusal_api_name(failure));
    page_end_line(page);
    put_key_frames(page, process, catalog_stack(process->catalog, failure->site));
    if (failure->outcome != REFUSAL_RAISED)
        page_line(page, PLAIN, "    That thread allocated nothing more, and the process %s.",
                  ending_of(process));
}

static void put_labelled(struct page *page, const char *label, const char *number,
                         const char *text) {
    page_put(page, STRONG, "  %s", label);
    page_move_to(page, TEXT_COLUMN);
    page_put(page, PLAIN, "%s", number);
    page_paragraph(page, text);
}

static void put_findings(struct page *page, const struct scene *scene) {
    g_autoptr(GArray) findings = findings_for(scene);
    for (guint i = 0; i < findings->len; i++) {
        const struct finding *finding = &g_array_index(findings, struct finding, i);
        page_end_line(page);
        put_labelled(page, i == 0 ? "Why" : "Also", "", finding->summary);
        for (guint j = 0; j < finding->evidence->len; j++)
            put_labelled(page, "", "", finding->evidence->pdata[j]);
        for (guint j = 0; j < finding->advice->len; j++)
            put_labelled(page, j == 0 ? "Try" : "", phrase("%u. ", j + 1),
                         finding->advice->pdata[j]);
    }
    g_autoptr(GPtrArray) caveats = caveats_for(scene);
    if (findings->len == 0 && caveats->len)
        page_end_line(page);
    for (guint i = 0; i < caveats->len; i++)
        put_labelled(page, i == 0 ? "Note" : "", "", caveats->pdata[i]);
}

static void put_section(struct page *page, const char *title) {
    page_end_line(page);
    page_line(page, STRONG, "  %s", title);
}

static void put_failure_stacks(struct page *page, const struct refusal *failure, bool native) {
    struct catalog *catalog = failure->process->catalog;
    const GArray *stack = catalog_stack(catalog, failure->site);
    if (stack->len == 0)
        return;
    put_section(page, "Stack of the failed request, innermost first");
    put_stack(page, failure->process, stack, failure->site.python_stack || !native);
    if (native && failure->site.python_stack) {
        put_section(page, "Its native stack");
        put_stack(page, failure->process, catalog_native_stack(catalog, failure->site.native_stack),
                  false);
    }
}

static const char *outcome_of(const struct refusal *refusal) {
    if (refusal_is_failure(refusal))
        return "a failure";
    return refusal->outcome == REFUSAL_RECOVERED ? "the program went on" : "no sign of failure";
}

static void put_other_refusals(struct page *page, const struct scene *scene,
                               const struct process_state *state, struct report_options options) {
    const struct process *process = state->process;
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    for (guint i = 0; i < process->refusals->len; i++) {
        struct refusal *refusal = process->refusals->pdata[i];
        if (refusal->time_us <= state->memory->end_us &&
            (scene->kind != AT_FAILURE || refusal != scene->failure))
            g_ptr_array_add(others, refusal);
    }
    guint rows = report_rows(options, others->len);
    if (rows == 0)
        return;
    put_section(page, rows < others->len
                          ? phrase("Refusals so far, the last %u of %u", rows, others->len)
                          : "Refusals so far");
    for (guint i = others->len - rows; i < others->len; i++) {
        const struct refusal *refusal = others->pdata[i];
        page_line(page, PLAIN, "    %11s  %s at %s, from %s: %s", phrase_bytes(refusal->bytes),
                  refusal->memory == MEMORY_PINNED ? "to pin"
                  : refusal->memory == MEMORY_ADDRESSES
                      ? "of addresses"
                      : phrase("on %s", phrase_device(refusal->origin.device)),
                  phrase_duration(refusal->time_us),
                  phrase_place(
                      place_of(process->catalog, catalog_stack(process->catalog, refusal->site))),
                  outcome_of(refusal));
    }
}

static void put_surroundings(struct page *page, const struct scene *scene,
                             const struct process *process) {
    static const char *const facts[] = {"command",
                                        "python",
                                        "torch",
                                        "CUDA_VISIBLE_DEVICES",
                                        "PYTORCH_ALLOC_CONF",
                                        "PYTORCH_CUDA_ALLOC_CONF"};
    put_section(page,
                phrase("Process: %s%s", process_name(process),
                       scene->kind == AT_FAILURE ? "" : phrase(", which %s", ending_of(process))));
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++) {
        const char *value = catalog_fact(process->catalog, facts[i]);
        if (value)
            page_line(page, PLAIN, "    %-8s %s", facts[i], value);
    }
}

static void put_rest_of_process(struct page *page, const struct scene *scene,
                                const struct process_state *state, struct report_options options) {
    put_surroundings(page, scene, state->process);
    put_other_refusals(page, scene, state, options);
    for (guint i = 0; i < state->devices->len; i++)
        if (state->devices->pdata[i] != scene->lead)
            put_holdings(page, state, state->devices->pdata[i], options);
    /* PyTorch pins a few bytes to read any scalar back. */
    if (state->pinned != scene->lead &&
        state->pinned->usage->held.peak >= (options.top ? 1 << 20 : 1))
        put_holdings(page, state, state->pinned, options);
}

char *report_text(const struct scene *scene, struct report_options options) {
    struct page page = {.text = g_string_new(NULL), .colour = options.colour};
    put_title(&page, scene);
    if (scene->kind == AT_FAILURE)
        put_request(&page, scene->failure);
    put_findings(&page, scene);
    size_t first_screen =
        scene->lead ? put_holdings(&page, scene->lead_state, scene->lead, options) : page.text->len;
    if (options.first_screen_only)
        return g_string_free(g_string_truncate(page.text, first_screen), false);

    if (scene->kind == AT_FAILURE)
        put_failure_stacks(&page, scene->failure, options.native);
    put_rest_of_process(&page, scene, scene->lead_state, options);
    for (guint i = 0; i < scene->states->len; i++)
        if (scene->states->pdata[i] != scene->lead_state)
            put_rest_of_process(&page, scene, scene->states->pdata[i], options);
    return g_string_free(page.text, false);
}
