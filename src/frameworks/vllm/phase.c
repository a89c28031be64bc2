#include "frameworks/vllm/phase.h"

#include "tensors/activity.h"
#include "trace/vllm_verdicts.h"

static const GArray *stack_of(const struct refusal *failure) {
    return catalog_python_stack(failure->process->catalog, failure->site.python_stack);
}

static bool is_workers(const struct frame *frame) {
    static const char *const folders[] = {"/vllm/v1/worker/", "/vllm/v1/executor/",
                                          "/vllm/worker/"};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
        if (strstr(frame->file ?: "", folders[i]))
            return true;
    return false;
}

/* A NULL `function` is any. */
static bool worker_runs(const GArray *stack, const char *function) {
    FOR_EACH(const struct frame, frame, stack)
        if ((!function || g_strcmp0(frame->function, function) == 0) && is_workers(frame))
            return true;
    return false;
}

bool is_in_worker(const struct process *process, struct trace_site site) {
    return worker_runs(catalog_python_stack(process->catalog, site.python_stack), NULL);
}

enum phase phase_at(const struct refusal *failure) {
    /* The first that is on the stack counts. */
    static const struct {
        const char *function;
        enum phase phase;
    } marks[] = {
        {"wake_up", PHASE_WAKING},
        {"capture_model", PHASE_CAPTURING},
        {"profile_cudagraph_memory", PHASE_CAPTURING},
        {"load_model", PHASE_LOADING},
        {"profile_run", PHASE_PROFILING},
        {"determine_available_memory", PHASE_PROFILING},
        {"initialize_from_config", PHASE_WARMING_UP},
        {"compile_or_warm_up_model", PHASE_WARMING_UP},
        {"init_device", PHASE_STARTING},
        {NULL, PHASE_SERVING},
    };
    enum vllm_verdict verdict = vllm_verdict_in(failure->words ?: "").verdict;
    if (verdict)
        return verdict == VERDICT_TOO_LITTLE_FREE ? PHASE_CHECKING_FREE : PHASE_CHECKING_CACHE;
    const GArray *stack = stack_of(failure);
    enum phase phase = PHASE_NONE;
    for (size_t i = 0; i < G_N_ELEMENTS(marks) && !phase; i++)
        phase = worker_runs(stack, marks[i].function) ? marks[i].phase : PHASE_NONE;
    bool may_make_cache = phase == PHASE_WARMING_UP || phase == PHASE_SERVING;
    return may_make_cache && activity_of(stack) == DOING_CACHE ? PHASE_MAKING_CACHE : phase;
}

bool is_for_sampling(const struct refusal *failure) {
    bool samples = false;
    FOR_EACH(const struct frame, frame, stack_of(failure)) {
        if (strstr(frame->function ?: "", "prompt_logprobs"))
            return false;
        samples |=
            g_strv_contains(LIST("_dummy_sampler_run", "sample", "_sample", "compute_logits"),
                            frame->function ?: "");
    }
    return samples;
}
