#include "measure/workload.h"

enum activity activity_in(const struct analysis *analysis, struct trace_site site) {
    return activity_of(catalog_python_stack(analysis->catalog, site.python_stack));
}

bool has_done_since(const struct analysis *analysis, enum activity activity,
                    const struct allocation *block) {
    const struct memory *memory = analysis->state->memory;
    for (uint32_t stack = 1; stack < memory->stacks->len; stack++)
        if (memory_stack_history(memory, stack)->last_offset > block->offset &&
            activity_in(analysis, (struct trace_site){.python_stack = stack}) == activity)
            return true;
    return false;
}

const struct workload *workload_of(struct analysis *analysis) {
    if (analysis->measured.workload)
        return analysis->measured.workload;
    const struct inventory *device = analysis->device;
    struct trace_site site = analysis->request ? analysis->request->site : (struct trace_site){0};
    struct workload *workload = analysis_own(analysis, g_new(struct workload, 1), g_free);
    *workload = (struct workload){.dimensions = dimensions_of(analysis),
                                  .activity = activity_in(analysis, site),
                                  .shape = catalog_shape(analysis->catalog, site.shape),
                                  .in_use = device->ledger.in_pools + device->ledger.libraries};
    FOR_EACH(const struct allocation, block, device->live) {
        struct identity identity = identity_in(analysis, block);
        workload->saved += identity.saved_by && identity.role == ROLE_ACTIVATION ? block->bytes : 0;
    }
    for (uint32_t stack = 1; stack < analysis->state->memory->stacks->len; stack++) {
        enum activity activity = activity_in(analysis, (struct trace_site){.python_stack = stack});
        workload->has_run_model |= activity == DOING_FORWARD;
        workload->has_run_backward |= activity == DOING_BACKWARD || activity == DOING_RECOMPUTE;
    }
    return analysis->measured.workload = workload;
}
