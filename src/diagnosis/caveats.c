#include "diagnosis/caveats.h"

#include "trace/api_names.h"
#include "words/phrases.h"

static bool fact_is_no(const struct catalog *catalog, const char *name) {
    return g_strcmp0(catalog_fact(catalog, name), "no") == 0;
}

static const char *why_partial(const struct process_state *state) {
    const struct process *process = state->process;
    const struct trace_header *header = &process->header;
    if (process->problem != TRACE_SOUND)
        return phrase("The trace is partial: it is %s at byte %zu of %" G_GUINT64_FORMAT
                      ", and what came later is missing.",
                      process->problem == TRACE_CUT ? "cut off" : "damaged",
                      process->problem_offset, header->length);
    if (header->stop_errno)
        return phrase("The trace is partial: recording stopped after %s (%s).",
                      phrase_duration(process->last_us), g_strerror((int)header->stop_errno));
    return NULL;
}

static const char *unknown_python(const struct process_state *state) {
    const struct catalog *catalog = state->process->catalog;
    if (!fact_is_no(catalog, "python_stacks"))
        return NULL;
    return phrase("There are no Python stacks: oomtrace does not know this build of Python %s.",
                  catalog_fact(catalog, "python") ?: "");
}

static const char *missing_unwinder(const struct process_state *state) {
    const char *reason = catalog_fact(state->process->catalog, "no_native_stacks");
    return reason ? phrase("Native stacks are missing: %s.", reason) : NULL;
}

static const char *gaps(const struct process_state *state) {
    const char *names = catalog_fact(state->process->catalog, "gaps");
    return names ? phrase("This driver has variants that oomtrace does not follow, of: %s. Figures "
                          "may be out by what went through them.",
                          names)
                 : NULL;
}

static const char *unified_memory(const struct process_state *state) {
    FOR_EACH(const struct inventory, device, state->devices)
        if (device->card->integrated)
            return "This GPU shares the host's RAM, so other programs and the page cache count as "
                   "unattributed.";
    return NULL;
}

/* Why only the driver's view of this framework is shown; NULL if more is, or it was not used. */
static const char *why_unseen(const struct catalog *catalog, const struct framework *framework,
                              bool has_blocks) {
    const char *release = catalog_fact(catalog, phrase("unrecognised_%s", framework->key));
    if (release)
        return phrase("oomtrace does not recognise this %s%s", framework->name,
                      *release ? phrase(" (%s)", release) : "");
    if (!framework->allocator_binary || !catalog_has_binary(catalog, framework->allocator_binary))
        return NULL;
    if (framework->hides_blocks)
        return phrase("What lies inside %s is not seen", framework->words.cache);
    bool is_seen = catalog_defines_pool_of(catalog, framework) ||
                   (has_blocks && framework == catalog_pool(catalog, 0)->framework);
    return is_seen ? NULL
                   : phrase("This %s, or its allocator setting, did not report its %ss",
                            framework->name, framework->words.block);
}

static const char *missing_feed(const struct process_state *state) {
    const struct catalog *catalog = state->process->catalog;
    bool has_pool = false, has_memory = false;
    FOR_EACH(const struct inventory, device, state->devices) {
        has_pool |= device->has_pool;
        has_memory |= device->usage->held.peak > 0;
    }
    FOR_EACH(const struct framework, framework, frameworks) {
        const char *why = has_memory ? why_unseen(catalog, framework, has_pool) : NULL;
        if (why)
            return phrase("%s. Sizes are the driver's, and one allocation may hold many %ss or "
                          "none.",
                          why, framework->words.block);
    }
    const struct framework *framework = catalog_framework(catalog);
    if (has_pool)
        return catalog_shape(catalog, 1) || !framework->package ||
                       !catalog_fact(catalog, framework->package)
                   ? NULL
                   : phrase("There are no shapes: %s reported none.", framework->name);
    return has_memory
               ? "Sizes are the driver's. If the program keeps a pool, its contents are not seen."
               : NULL;
}

static const char *disagreement(const struct scene *scene) {
    const struct refusal *failure = scene->failure;
    const struct inventory *device = scene->lead;
    if (scene->kind != AT_FAILURE || !failure->has_totals || failure->driver_hidden_by || !device)
        return NULL;
    if (failure->pool->framework->is_segment_stack) /* its blocks' sizes are before rounding */
        return NULL;
    const struct pool_total *total = inventory_pool(device, failure->pool);
    bool is_frameworks = failure->pool->framework != &generic_framework;
    uint64_t allocated = (total ? total->in_use + total->inner_in_use : 0) +
                         (is_frameworks ? device->ledger.asleep : 0);
    uint64_t reserved = (total ? total->layout->reserved + total->carved : 0) +
                        (is_frameworks ? device->asleep_reserved : 0);
    /* A program's own pool shows no segment until it has a block there, and may be elsewhere. */
    if (is_frameworks ? failure->pool_allocated == allocated && failure->pool_reserved == reserved
                      : !total || failure->pool_allocated == allocated)
        return NULL;
    return phrase("%s's %stotals differ: it counts %s allocated and %s reserved, and the trace "
                  "shows %s and %s.",
                  phrase_capital(phrase_pool(failure->pool)), is_frameworks ? "own " : "",
                  phrase_bytes(failure->pool_allocated), phrase_bytes(failure->pool_reserved),
                  phrase_bytes(allocated), phrase_bytes(reserved));
}

static const char *missing_names(const struct scene *scene) {
    const struct naming *naming = scene->kind == AT_FAILURE ? scene->failure->naming : NULL;
    if (!naming && scene->kind == AT_FAILURE && scene->failure->process->namings->len)
        return "Names come from another failure, so some may be missing or out of date. What "
               "keeps each tensor alive now is not known.";
    if (!naming || (naming->has_ended && !naming->shortfall))
        return NULL;
    return phrase("Some or all tensors have no names: %s.",
                  naming->shortfall ?: "naming did not finish");
}

static const char *other_error(const struct process_state *state) {
    const struct process *process = state->process;
    if (!process->other_error.status || process->other_error.status == process->sticky.status)
        return NULL;
    return phrase("A call to %s failed with %s, which was not counted as a failure.",
                  trace_api_name(process->other_error.api),
                  phrase_error(process->other_error.status));
}

static const char *sticky_error(const struct scene *scene) {
    if (!scene->broken || scene->kind == AT_ERROR)
        return NULL;
    return phrase(
        "%s was first seen at %s, by %s.", phrase_error(scene->broken->sticky.status),
        phrase_duration(scene_time_us(scene, scene->broken, scene->broken->sticky.time_us)),
        phrase_process(scene->broken));
}

static const char *dropped_detail(const struct scene *scene, const struct process_state *state) {
    const struct process *process = state->process;
    bool is_protected = state == scene->lead_state && scene->kind != AT_TIME;
    if (state->memory->end_us < process->dropped_until_us && !is_protected)
        return "Detail from this moment was dropped to keep within OOMTRACE_MAX_SIZE, so its "
               "figures are only lower bounds.";
    if (!process->dropped_failures || state->memory->end_us < process->dropped_until_us)
        return NULL;
    return phrase("Not counted: %s after the first, dropped to keep within OOMTRACE_MAX_SIZE.",
                  phrase_count(process->dropped_failures, "failure"));
}

static const char *outran_compaction(const struct process_state *state) {
    return state->process->outran_compaction
               ? "It allocated faster than its trace could be compacted, so the history of some "
                 "freed blocks was given up. What is live is exact; a peak may have been higher."
               : NULL;
}

static const char *lost_symbols(const struct scene *scene) {
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    FOR_EACH(const struct process_state, state, scene->states)
        catalog_list_lost_binaries(state->process->catalog, paths);
    if (paths->len == 0)
        return NULL;
    g_autofree char *name = g_path_get_basename(paths->pdata[0]);
    const char *files =
        paths->len == 1 ? phrase("%s is", name)
                        : phrase("%s and %s are", name, phrase_count(paths->len - 1, "other file"));
    return phrase("Some native frames have no names: %s missing or changed, and no *" SIDECAR_SUFFIX
                  " file has them. If the machine that ran the job still has those files, run "
                  "oomtrace-replay there once, then copy the whole folder.",
                  files);
}

static const char *filtered(const struct scene *scene) {
    const struct run *run = scene->run;
    if (!run->whole)
        return NULL;
    guint hidden = run->whole->failures->len - run->failures->len;
    return phrase("Only what matches %s is shown.%s", run->filter->words,
                  hidden ? phrase(" The rest of the run has %s.", phrase_count(hidden, "failure"))
                         : "");
}

static const char *simulated(const struct process_state *state) {
    return phrase_simulated(state->process);
}

enum weight { LIGHT, GRAVE };

/* Eight ranks with the same caveat get one line. */
static void add(GArray *caveats, const void *kind, enum weight weight, const char *sentence) {
    if (!sentence)
        return;
    struct caveat caveat = {intern(sentence), kind, weight == GRAVE};
    FOR_EACH(const struct caveat, known, caveats)
        if (known->text == caveat.text)
            return;
    g_array_append_val(caveats, caveat);
}

static const char *about(const struct scene *scene, const struct process_state *state,
                         const char *sentence) {
    return sentence && scene->states->len > 1
               ? phrase("Process %u: %s", state->process->header.pid, sentence)
               : sentence;
}

static void add_for_process(GArray *caveats, const struct scene *scene,
                            const struct process_state *state) {
    add(caveats, why_partial, GRAVE, about(scene, state, why_partial(state)));
    add(caveats, dropped_detail, GRAVE, about(scene, state, dropped_detail(scene, state)));
    add(caveats, outran_compaction, scene->kind == AT_FAILURE ? LIGHT : GRAVE,
        about(scene, state, outran_compaction(state)));
    add(caveats, other_error, LIGHT, about(scene, state, other_error(state)));
    add(caveats, unknown_python, LIGHT, unknown_python(state));
    add(caveats, missing_unwinder, LIGHT, missing_unwinder(state));
    add(caveats, missing_feed, GRAVE, missing_feed(state));
    add(caveats, gaps, GRAVE, gaps(state));
    add(caveats, unified_memory, GRAVE, unified_memory(state));
}

GArray *weighed_caveats_for(const struct scene *scene) {
    GArray *caveats = g_array_new(false, false, sizeof(struct caveat));
    FOR_EACH(const struct process_state, state, scene->states)
        add(caveats, simulated, GRAVE, simulated(state));
    add(caveats, filtered, GRAVE, filtered(scene));
    const GPtrArray *unread = scene->run->unread;
    for (guint i = 0; i < unread->len; i++) {
        bool is_last = i + 1 == unread->len; /* which may be their total */
        add(caveats, is_last ? unread->pdata[i] : unread, GRAVE,
            phrase("Left out: %s.", (const char *)unread->pdata[i]));
    }
    FOR_EACH(const struct process_state, state, scene->states)
        add_for_process(caveats, scene, state);
    FOR_EACH(const struct framework, framework, frameworks)
        if (scene->kind == AT_FAILURE && framework->caveat)
            add(caveats, framework, GRAVE, framework->caveat(scene->failure));
    add(caveats, sticky_error, GRAVE, sticky_error(scene));
    add(caveats, disagreement, GRAVE, disagreement(scene));
    add(caveats, missing_names, GRAVE, missing_names(scene));
    add(caveats, lost_symbols, LIGHT, lost_symbols(scene));
    return caveats;
}

GPtrArray *caveats_for(const struct scene *scene) {
    g_autoptr(GArray) caveats = weighed_caveats_for(scene);
    GPtrArray *sentences = g_ptr_array_new();
    FOR_EACH(const struct caveat, caveat, caveats)
        g_ptr_array_add(sentences, (void *)caveat->text);
    return sentences;
}
