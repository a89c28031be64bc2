#include "frameworks/xla/xla.h"

#include "causes/rules.h"
#include "frameworks/xla/budget.h"
#include "tensors/activity.h"
#include "trace/format.h"

#define PLUGIN "xla_cuda_plugin"

extern const struct cause xla_growth_cause, xla_not_donated_cause, xla_allocator_cap_cause,
    xla_fragmentation_cause, xla_working_set_cause;

static const struct rule *const own_rules[] = {
    RULES_OF_THE_HOST,
    &idle_cache_rule,
    OWN_RULE("growth", xla_growth_cause, ON_ANY_SHORTAGE),
    &reservation_rule,
    &other_process_rule,
    &sibling_process_rule,
    OWN_RULE("not-donated", xla_not_donated_cause, ON_ANY_SHORTAGE),
    OWN_RULE("allocator-cap", xla_allocator_cap_cause, ON_ANY_SHORTAGE),
    OWN_RULE("fragmentation", xla_fragmentation_cause, ON_ANY_SHORTAGE),
    OWN_LAST_RESORT("working-set", xla_working_set_cause, ON_ANY_SHORTAGE),
    &unknown_rule,
    NULL};

static const struct rule *const *rules(struct analysis *analysis) {
    const struct refusal *request = analysis->request;
    return request && request->pool && request->pool->framework == &xla_framework ? own_rules
                                                                                  : NULL;
}

/* A library that XLA calls, such as cuBLAS or NCCL, takes its own memory beneath XLA's frames. A
 * small stream-ordered allocation is recorded without a native stack. */
static bool is_segment_stack(struct catalog *catalog, uint32_t native_stack) {
    if (!native_stack)
        return catalog_fact(catalog, "no_native_stacks") ||
               g_strcmp0(catalog_fact(catalog, "xla_allocator"), "cuda_async") == 0;
    return catalog_stack_has_binary(catalog, native_stack, PLUGIN) &&
           g_strcmp0(library_in(catalog_native_stack(catalog, native_stack)), "XLA") == 0;
}

/* A pool that may have the whole card has no cap. */
static uint64_t cap(const struct process *process, int device) {
    g_autofree char *name = g_strdup_printf("xla_limit_%d", device);
    uint64_t limit = g_ascii_strtoull(catalog_fact(process->catalog, name) ?: "0", NULL, 10);
    return limit + DRIVER_PAGE < catalog_card(process->catalog, device)->capacity ? limit : 0;
}

/* Weights that are made one by one are no leak. */
static const struct landmark landmarks[] = {{"/jax/_src/nn/initializers.py", NULL, DOING_WEIGHTS},
                                            {"/flax/core/scope.py", "param", DOING_WEIGHTS},
                                            {"/orbax/checkpoint/", NULL, DOING_WEIGHTS},
                                            {0}};

const struct framework xla_framework = {
    .key = TRACE_FRAMEWORK_XLA,
    .name = "JAX",
    .words = {.block = "array",
              .cache = "JAX's pool",
              .set_device = "jax.distributed.initialize(local_device_ids=local_rank)"},

    .binary = PLUGIN,
    .allocator_binary = PLUGIN,
    .package = "jax",
    .variables = LIST("XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION",
                      "XLA_PYTHON_CLIENT_PREALLOCATE", "XLA_PYTHON_CLIENT_ALLOCATOR"),
    .landmarks = landmarks,

    .outputs_share_stacks = true,
    .is_segment_stack = is_segment_stack,
    .measure_shortage = xla_measure_shortage,
    .cap = cap,
    .rules = rules,
};
