#include "diagnose/caveats.h"

#include "diagnose/phrases.h"

bool process_is_partial(const struct process *process) {
    return process->problem != TRACE_SOUND || process->start.header.stop_errno;
}

static bool fact_is_no(const struct catalog *catalog, const char *name) {
    return g_strcmp0(catalog_fact(catalog, name), "no") == 0;
}

static const char *why_partial(const struct process_state *state) {
    const struct process *process = state->process;
    const struct trace_header *header = &process->start.header;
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
    return fact_is_no(state->process->catalog, "native_stacks")
               ? "There are no native stacks: libunwind.so.8 could not be loaded."
               : NULL;
}

static const char *missing_feed(const struct process_state *state) {
    const struct catalog *catalog = state->process->catalog;
    bool has_pool = false, has_direct = false;
    for (guint i = 0; i < state->devices->len; i++) {
        const struct holdings *device = state->devices->pdata[i];
        has_pool |= device->has_pool;
        has_direct |= device->usage->held.peak > 0;
    }
    if (has_pool)
        return catalog_shape(catalog, 1) ? NULL : "There are no shapes: PyTorch reported none.";
    if (!has_direct)
        return NULL;
    if (catalog_has_module(catalog, "/libc10_cuda"))
        return "This PyTorch, or its allocator setting, did not report its tensors. Sizes are the "
               "driver's, and one allocation may hold many tensors or none.";
    return "Sizes are the driver's. If the program keeps a pool, its contents are not seen.";
}

static const char *disagreement(const struct scene *scene) {
    const struct refusal *failure = scene->failure;
    const struct holdings *device = scene->lead;
    if (scene->kind != AT_FAILURE || !failure->from_pool || !device ||
        (failure->pool_allocated == device->ledger.tensors &&
         failure->pool_reserved == device->pool.reserved))
        return NULL;
    return phrase("PyTorch's own totals differ: it counts %s allocated and %s reserved, and the "
                  "trace shows %s and %s.",
                  phrase_bytes(failure->pool_allocated), phrase_bytes(failure->pool_reserved),
                  phrase_bytes(device->ledger.tensors), phrase_bytes(device->pool.reserved));
}

static const char *other_error(const struct process_state *state) {
    const struct process *process = state->process;
    if (!process->other_error.status)
        return NULL;
    return phrase("A call to %s failed with CUDA error %u, which is not out-of-memory.",
                  driver_api_name(process->other_error.api), process->other_error.status);
}

static void add(GPtrArray *caveats, const char *sentence) {
    if (sentence)
        g_ptr_array_add(caveats, (void *)sentence);
}

GPtrArray *caveats_for(const struct scene *scene) {
    static const char *(*const checks[])(const struct process_state *) = {
        why_partial, unknown_python, missing_unwinder, missing_feed, other_error};
    GPtrArray *caveats = g_ptr_array_new();
    for (guint i = 0; i < scene->run->unread->len; i++)
        add(caveats, phrase("Left out: %s.", (const char *)scene->run->unread->pdata[i]));
    for (guint i = 0; i < scene->states->len; i++) {
        const struct process_state *state = scene->states->pdata[i];
        for (size_t check = 0; check < G_N_ELEMENTS(checks); check++) {
            const char *sentence = checks[check](state);
            if (sentence && scene->states->len > 1)
                sentence = phrase("Process %u: %s", state->process->start.header.pid, sentence);
            add(caveats, sentence);
        }
    }
    add(caveats, disagreement(scene));
    return caveats;
}
