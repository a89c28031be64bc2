/* Most of the card was set aside in advance, by the card's size, and a small request found none
 * left. */
#include "advice/xla_fraction.h"
#include "causes/cause.h"
#include "measure/history.h"
#include "measure/round_fraction.h"
#include "measure/tenants.h"

#include <string.h>

enum reserver {
    BY_XLA,
    BY_TENSORFLOW,
    BY_UNKNOWN_POOL,
    BY_KV_CACHE,
    BY_UNKNOWN_CACHE,
    BY_CONSTRUCTOR
};

struct figures {
    enum reserver by;
    const struct process *process;
    const struct allocation *first;
    unsigned blocks;
    uint64_t set_aside;
    uint64_t base;   /* what its fraction is a fraction of */
    uint64_t budget; /* the bytes that this fraction stands for */
    double fraction, fitting_fraction;
    uint64_t frees;
    bool knows_use;
    uint64_t used; /* the most of it that is known to have been in use */
};

static bool passes_through(const GArray *stack, const char *binary) {
    for (guint i = 0; i < stack->len; i++)
        if (strstr(g_array_index(stack, struct frame, i).binary ?: "", binary))
            return true;
    return false;
}

static bool is_set_to(const struct catalog *catalog, const char *variable, const char *value) {
    return g_ascii_strcasecmp(catalog_fact(catalog, variable) ?: "", value) == 0;
}

static uint64_t free_before(const struct inventory *device, const struct allocation *block) {
    uint64_t since = device->layout.reserved;
    FOR_EACH(const struct allocation, allocation, device->live)
        if (!allocation->pool && !allocation->managed && allocation->offset >= block->offset)
            since += allocation->bytes;
    return device->ledger.free == UNKNOWN_BYTES ? 0 : device->ledger.free + since;
}

/* A pool that grows on demand has smaller, older blocks too. */
static bool has_grown(struct catalog *catalog, const struct inventory *device,
                      const struct allocation *block) {
    const char *library = library_in(catalog_native_stack(catalog, block->site.native_stack));
    FOR_EACH(const struct allocation, other, device->live)
        if (!other->pool && other->offset < block->offset &&
            other->bytes >= block->bytes / GROWN_POOL_DIVISOR &&
            g_strcmp0(library_in(catalog_native_stack(catalog, other->site.native_stack)),
                      library) == 0)
            return true;
    return false;
}

static const struct allocation *largest_segment(const struct layout *layout) {
    const struct allocation *largest = NULL;
    g_autoptr(GList) backings = g_hash_table_get_keys(layout->backings);
    for (const GList *next = backings; next; next = next->next) {
        const struct allocation *segment = &((const struct backing *)next->data)->allocation;
        largest = largest && largest->bytes >= segment->bytes ? largest : segment;
    }
    return largest;
}

/* JAX's pool, where its arrays are seen. */
static bool find_pool(const struct tenant *tenant, struct figures *figures) {
    const struct inventory *device = tenant->device;
    const struct process *process = tenant->state->process;
    if (!xla_preallocates(process->catalog, device->where))
        return false;
    FOR_EACH(const struct pool_total, total, device->pools) {
        const struct framework *framework = total->pool->framework;
        const struct allocation *segment = largest_segment(total->layout);
        if (strcmp(framework->key, TRACE_FRAMEWORK_XLA) != 0 || !segment ||
            !is_share(segment->bytes, device->card->capacity, FRAMEWORK_BLOCK_SHARE))
            continue;
        bool is_only_pool = device->usage->framework == framework;
        *figures =
            (struct figures){BY_XLA,
                             process,
                             segment,
                             .blocks = 1,
                             .set_aside = segment->bytes,
                             .base = device->card->capacity,
                             .budget = segment->bytes,
                             .knows_use = true,
                             .used = is_only_pool ? device->usage->in_pools.peak : total->in_use};
        return true;
    }
    return false;
}

/* One block straight from the driver, as JAX and TensorFlow take. */
static bool find_block(const struct tenant *tenant, struct figures *figures) {
    const struct inventory *device = tenant->device;
    struct catalog *catalog = tenant->state->process->catalog;
    const struct allocation *block = NULL;
    for (guint i = 0; i < device->live->len && !block; i++) {
        const struct allocation *allocation = device->live->pdata[i];
        if (!allocation->pool && !allocation->managed)
            block = allocation;
    }
    uint64_t capacity = device->card->capacity;
    if (!block || !capacity || !is_share(block->bytes, capacity, FRAMEWORK_BLOCK_SHARE) ||
        has_grown(catalog, device, block))
        return false;
    *figures = (struct figures){BY_UNKNOWN_POOL,       tenant->state->process,    block,
                                .blocks = 1,           .set_aside = block->bytes, .base = capacity,
                                .budget = block->bytes};

    /* TensorFlow has XLA inside it. Where either grows on demand, a large block was needed. */
    const GArray *stack = catalog_native_stack(catalog, block->site.native_stack);
    if (passes_through(stack, "libtensorflow")) {
        figures->by = BY_TENSORFLOW;
        return !is_set_to(catalog, "TF_FORCE_GPU_ALLOW_GROWTH", "true");
    }
    if (g_strcmp0(library_in(stack), "XLA") == 0) {
        figures->by = BY_XLA;
        return !is_set_to(catalog, "XLA_PYTHON_CLIENT_PREALLOCATE", "false") &&
               !is_set_to(catalog, "XLA_PYTHON_CLIENT_PREALLOCATE", "0");
    }
    if (!is_round_fraction(block->bytes, capacity))
        figures->base = free_before(device, block);
    return is_share(block->bytes, capacity, ANONYMOUS_BLOCK_SHARE) &&
           is_round_fraction(block->bytes, figures->base);
}

struct series {
    const struct allocation *first, *last;
    unsigned count;
    uint64_t bytes;
};

static struct series largest_series(const struct inventory *device) {
    g_autoptr(GHashTable) by_kind = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct series largest = {0};
    FOR_EACH(const struct allocation, block, device->live) {
        if (block->managed || block->bytes < LEAST_CACHE_BLOCK)
            continue;
        /* Shape numbers are small, and these sizes are not. */
        void *kind = GSIZE_TO_POINTER(block->site.shape ?: block->bytes);
        struct series *series = g_hash_table_lookup(by_kind, kind);
        if (!series) {
            series = g_new(struct series, 1);
            *series = (struct series){.first = block, .last = block};
            g_hash_table_insert(by_kind, kind, series);
        }
        series->first = block->offset < series->first->offset ? block : series->first;
        series->last = block->offset > series->last->offset ? block : series->last;
        series->count++;
        series->bytes += block->bytes;
        if (series->bytes > largest.bytes)
            largest = *series;
    }
    return largest;
}

static bool says_kv_cache(const char *name) {
    return name && g_regex_match_simple("(?i)kv_?(cache|pool)", name, G_REGEX_RAW, 0);
}

static bool is_named_kv_cache(const struct identity *identity, const GArray *stack) {
    for (guint i = 0; i < stack->len; i++)
        if (says_kv_cache(g_array_index(stack, struct frame, i).function))
            return true;
    return says_kv_cache(identity->name) || says_kv_cache(identity->holder.path);
}

/* Equal blocks made in one go, as an inference server makes its KV cache. Weights, activations and
 * leaks are rows of equal blocks as well, so each test here rules out one of those. */
static bool find_series(const struct analysis *analysis, struct series series,
                        struct figures *figures) {
    const struct inventory *device = analysis->device;
    struct identity first = identity_in(analysis, series.first);
    struct identity last = identity_in(analysis, series.last);
    /* A server may register its cache as a buffer. */
    if (!first.is_inferred && role_is_state(first.role) && first.role != ROLE_BUFFER)
        return false;

    const struct shape *shape = catalog_shape(analysis->catalog, series.first->site.shape);
    bool is_named = is_named_kv_cache(&first, catalog_stack(analysis->catalog, series.first->site));
    /* Where detail was dropped, so were the blocks that came between. */
    bool looks_like_one = shape && shape->rank != 2 &&
                          (first.operation.traits & last.operation.traits & MAKES_BLANK) &&
                          series.first->time_us >= analysis->process->dropped_until_us;
    if (!is_named && !looks_like_one)
        return false;
    struct interval making = history_between(analysis, series.first, series.last);
    if (making.requests > series.count || making.stacks > SERIES_MOST_STACKS ||
        making.has_refused_stack)
        return false;
    /* A server runs its model once, to learn how much it may give to the cache. */
    struct level before = history_level_before(analysis, series.first);
    bool follows_a_trial =
        before.now && is_share_of_card(analysis, before.peak - before.now, SERIES_TRIAL_SHARE);
    uint64_t capacity = device->card->capacity;
    uint64_t budget =
        before.peak + series.bytes + MIN(device->ledger.unattributed, CONTEXT_ALLOWANCE);
    *figures = (struct figures){is_named ? BY_KV_CACHE : BY_UNKNOWN_CACHE,
                                analysis->process,
                                series.first,
                                .blocks = series.count,
                                .set_aside = series.bytes,
                                .base = capacity,
                                .budget = MIN(budget, capacity)};
    return (is_named || follows_a_trial) && is_share(budget, capacity, SERIES_FILLED_SHARE);
}

/* The blank buffers that each layer makes for itself, sized for the most that it may be given. */
static bool find_layers_buffers(struct analysis *analysis, struct series series,
                                struct figures *figures) {
    if (series.bytes < shortage_of(analysis)->missing)
        return false;
    struct identity first = identity_in(analysis, series.first);
    const GArray *stack = catalog_python_stack(analysis->catalog, series.first->site.python_stack);
    const struct frame *line = place_of(analysis->catalog, stack).user;
    bool is_no_weight =
        first.role == ROLE_BUFFER || (first.holder.path && !role_is_state(first.role));
    if (!is_no_weight || !(first.operation.traits & MAKES_BLANK) || !first.shape ||
        first.shape->rank < 3 || !line || g_strcmp0(line->function, "__init__") != 0)
        return false;
    *figures = (struct figures){BY_CONSTRUCTOR, analysis->process, series.first,
                                .blocks = series.count, .set_aside = series.bytes};
    return true;
}

static enum weight detect(struct analysis *analysis, struct figures *figures) {
    /* A data-loading worker that imports JAX or TensorFlow reserves as much as its parent would. */
    const GArray *tenants = tenants_of(analysis);
    bool is_found = false;
    const struct pool *asking = analysis->request->pool;
    bool xla_asks = asking && strcmp(asking->framework->key, TRACE_FRAMEWORK_XLA) == 0;
    for (guint i = 0; i < tenants->len && !is_found; i++) {
        const struct tenant *tenant = &g_array_index(tenants, struct tenant, i);
        is_found = find_pool(tenant, figures) || find_block(tenant, figures);
        is_found &= !(xla_asks && tenant->state == analysis->state && figures->by == BY_XLA);
    }
    if (!is_found) {
        struct series series = largest_series(analysis->device);
        if (series.count < SERIES_FEWEST_BLOCKS ||
            !is_share_of_card(analysis, series.bytes, SERIES_SHARE))
            return ABSENT;
        if (!find_series(analysis, series, figures))
            return find_layers_buffers(analysis, series, figures) ? ROOT : ABSENT;
    }

    /* The trace ends at the first refusal, so this leaves room for more than that one request. */
    const struct shortage *shortage = shortage_of(analysis);
    uint64_t spare = MAX(shortage->needed, shortage->capacity / FRACTION_STEPS);
    uint64_t wanted = MAX(shortage->cure, shortage->missing + spare);
    uint64_t step = MAX(figures->base / FRACTION_STEPS, 1);
    uint64_t steps = bytes_less(figures->budget, wanted) / step;
    figures->frees = figures->budget - steps * step;
    figures->fraction = (double)figures->budget / (double)figures->base;
    figures->fitting_fraction = (double)steps / FRACTION_STEPS;
    if (figures->knows_use)
        return bytes_less(figures->set_aside, figures->used) >= shortage->missing ? ROOT : ABSENT;
    /* Otherwise the request is no small one. */
    return steps && figures->frees < figures->set_aside ? ROOT : ABSENT;
}

static const struct {
    const char *subject, *fraction, *on_demand;
} reservers[] = {
    [BY_XLA] = {"JAX (XLA)", NULL, "XLA_PYTHON_CLIENT_PREALLOCATE=false"},
    [BY_TENSORFLOW] = {"TensorFlow", "per_process_gpu_memory_fraction, or a memory_limit to match,",
                       "TF_FORCE_GPU_ALLOW_GROWTH=true"},
    [BY_UNKNOWN_POOL] = {"One block", "the program's memory fraction", NULL},
    [BY_KV_CACHE] = {"The KV cache", "the memory fraction (in vLLM, --gpu-memory-utilization)",
                     NULL},
    [BY_UNKNOWN_CACHE] = {"A row of blank buffers",
                          "the memory fraction that sizes them, if there is one,", NULL},
    [BY_CONSTRUCTOR] = {"A row of blank buffers", NULL, NULL},
};

/* A pool that grows on demand doubles, so it may take twice what it uses. Where that leaves room,
 * it also suits whatever either side needs later, which no fraction does. */
static void advise_on_xla(const struct figures *figures, struct finding *finding) {
    const struct catalog *catalog = figures->process->catalog;
    const char *on_demand = reservers[BY_XLA].on_demand;
    uint64_t left = figures->budget - figures->frees;
    bool fraction_holds_it = left > figures->used;
    if (figures->knows_use && (2 * figures->used <= left || !fraction_holds_it))
        advise(finding,
               REMEDY(SET_ENV, .value = on_demand, .frees = figures->set_aside - figures->used),
               "Set %s, so that it takes only what it uses.", on_demand);
    bool is_second = finding->remedies->len;
    const char *setting = xla_fraction_setting(catalog, figures->fitting_fraction);
    if (fraction_holds_it)
        advise(finding, REMEDY(SET_ENV, .value = setting, .frees = figures->frees),
               "%s %s%s: that frees about %s.", is_second ? "Or set" : "Set", setting,
               xla_fraction_aside(catalog), phrase_bytes(figures->frees));
    if (!is_second)
        advise(finding, REMEDY(SET_ENV, .value = on_demand),
               "Or set %s, so that it takes only what it uses.", on_demand);
}

static void advise_lowering(const struct figures *figures, struct finding *finding) {
    const char *on_demand = reservers[figures->by].on_demand;
    advise(finding,
           REMEDY(MEMORY_FRACTION, .number = figures->fitting_fraction, .frees = figures->frees),
           "Lower %s from about %.2f to %.2f: that frees about %s.",
           reservers[figures->by].fraction, figures->fraction, figures->fitting_fraction,
           phrase_bytes(figures->frees));
    if (on_demand)
        advise(finding, REMEDY(SET_ENV, .value = on_demand),
               "Or set %s, so that it takes only what it uses.", on_demand);
    else if (figures->by == BY_KV_CACHE)
        advise(finding, REMEDY(SHORTER_CONTEXT),
               "If the longest sequence then no longer fits, shorten the context.");
}

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    const struct process *process = figures->process;
    const struct shortage *shortage = shortage_of(analysis);
    finding->headline = "much of it was set aside in advance";
    finding->summary = phrase("%s took %s, %s of the card, before anything needed it.",
                              reservers[figures->by].subject, phrase_bytes(figures->set_aside),
                              phrase_share(figures->set_aside, shortage->capacity));
    if (figures->knows_use)
        finding->summary =
            phrase("%s Its arrays took %s of that.", finding->summary, phrase_bytes(figures->used));
    const char *what = "It is one block,";
    if (figures->blocks > 1)
        what =
            phrase("It is %u blocks of %s,", figures->blocks, phrase_bytes(figures->first->bytes));
    else if (figures->by == BY_UNKNOWN_POOL)
        what = phrase("It is exactly %s of %s, and came",
                      phrase_share(figures->set_aside, figures->base),
                      figures->base == shortage->capacity ? "the card" : "what was free");
    add_evidence(finding, "%s from %s%s.", what,
                 phrase_site(process->catalog, figures->first->site),
                 process == analysis->process ? "" : phrase(" in %s", phrase_process(process)));
    uint64_t kept = analysis->device->ledger.private_pools;
    add_evidence(
        finding, "%s%s", phrase_shortage(shortage),
        kept && kept != UNKNOWN_BYTES
            ? phrase(" Graphs or private pools kept another %s to themselves.", phrase_bytes(kept))
            : "");
    if (figures->by == BY_CONSTRUCTOR) {
        advise(finding, REMEDY(SHORTER_CONTEXT),
               "Size them for what you run: each is %s. For a KV cache, lower the largest batch or "
               "length that the model is built for.",
               phrase_shape(identity_in(analysis, figures->first).shape));
        return;
    }
    if (figures->by == BY_XLA)
        advise_on_xla(figures, finding);
    else
        advise_lowering(figures, finding);
    add_will_not_help(
        finding,
        "A higher fraction: this request needs memory outside the part that is set aside.");
}

DEFINE_CAUSE(reservation, FIGURE(set_aside), FIGURE(blocks), FIGURE(fraction),
             FIGURE(fitting_fraction));
