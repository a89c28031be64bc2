#include "measure/repetitions.h"

#include "base/address_map.h"
#include "tensors/activity.h"

enum { FEWEST = 3, MOST_STRETCHES = 48 };
/* Against the mean. A stack in a layer comes in bursts, and a stack in the loop does not. */
enum { WIDEST_GAP = 4 };

struct repetition_search {
    const struct process *process;
    int device;
    size_t last_offset;
    const struct refusal *failure; /* there, or NULL */
    bool in_pool;

    struct repetitions *found;
    uint64_t events;
    struct stretch *stretch; /* the latest, or NULL */
    const struct timeline *in_use;
};

/* What compaction kept of the past would pass for a rhythm of its own. */
static inline bool counts(const struct repetition_search *search, const struct trace_record *record,
                          struct request *request) {
    if (!request_in(record, search->in_pool, request)) {
        if (!search->in_pool || !search->failure || record->offset != search->last_offset)
            return false;
        *request = (struct request){search->failure->bytes, search->failure->site};
    }
    int device = catalog_origin(search->process->catalog, record->origin).device;
    return record->time_us >= search->process->dropped_until_us &&
           (device == search->device || device == TRACE_NO_DEVICE);
}

const struct stack_record *stack_record_of(const struct repetitions *repetitions,
                                           struct trace_site site) {
    return address_map_get(&repetitions->stacks, (uintptr_t)stack_key(site));
}

static struct stack_record *record_of(struct repetition_search *search, struct trace_site site) {
    struct stack_record *stack =
        address_map_get(&search->found->stacks, (uintptr_t)stack_key(site));
    if (!stack) {
        stack = g_new(struct stack_record, 1);
        *stack = (struct stack_record){.site = site};
        address_map_set(&search->found->stacks, (uintptr_t)stack_key(site), stack);
    }
    return stack;
}

static void count_stacks(struct repetition_search *search) {
    struct records records = records_of(search->process);
    records_skip(&records, search->in_pool ? TRAFFIC_FREES : TRAFFIC_BLOCKS);
    struct trace_record record;
    struct request request;
    while (records_next(&records, &record) && record.offset <= search->last_offset) {
        if (!counts(search, &record, &request))
            continue;
        struct stack_record *stack = record_of(search, request.site);
        if (stack->count++ == 0)
            stack->first_event = search->events;
        else
            stack->widest_gap = MAX(stack->widest_gap, search->events - stack->last_event);
        stack->last_event = search->events++;
    }
}

static uint64_t span_of(const struct stack_record *stack) {
    return stack->last_event - stack->first_event;
}

/* A backward pass or an optimizer's step goes through the layers, and is no loop of the program's.
 */
static bool may_mark_repetitions(const struct repetition_search *search,
                                 const struct stack_record *stack) {
    enum activity activity =
        activity_of(catalog_python_stack(search->process->catalog, stack->site.python_stack));
    return activity == DOING_OTHER || activity == DOING_INPUT || activity == DOING_FORWARD;
}

/* It comes at an even pace, and has not stopped coming. */
static bool keeps_time(const struct repetition_search *search, const struct stack_record *stack) {
    return stack->count >= FEWEST && may_mark_repetitions(search, stack) &&
           stack->widest_gap * (stack->count - 1) <= WIDEST_GAP * span_of(stack) &&
           search->events - stack->last_event <= 2 * stack->widest_gap;
}

/* The rarest stack that has kept time throughout is in the outermost loop. Of a step's stacks,
 * those after the failure have come once less, and the first marks its start. */
static const struct stack_record *choose_anchor(const struct repetition_search *search) {

    g_autoptr(GPtrArray) steady = g_ptr_array_new();
    uint64_t longest = 0, fewest = UINT64_MAX;
    void *next = NULL;
    for (size_t at = 0; (next = address_map_next(&search->found->stacks, &at));)
        if (keeps_time(search, next)) {
            g_ptr_array_add(steady, next);
            longest = MAX(longest, span_of(next));
        }
    for (guint i = steady->len; i-- > 0;) {
        const struct stack_record *stack = steady->pdata[i];
        if (span_of(stack) + 2 * stack->widest_gap < longest)
            g_ptr_array_remove_index_fast(steady, i);
        else
            fewest = MIN(fewest, stack->count);
    }
    const struct stack_record *anchor = NULL;
    FOR_EACH(const struct stack_record, stack, steady)
        if (stack->count <= fewest + 1 && (!anchor || stack->first_event < anchor->first_event))
            anchor = stack;
    return anchor;
}

static void add_held(GHashTable *held, const struct allocation *allocation, int device) {
    void *key = stack_key(allocation->site);
    if (allocation->where == device && !allocation->managed)
        g_hash_table_insert(
            held, key,
            GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(held, key)) + allocation->bytes));
}

static GHashTable *held_by_stack(const struct repetition_search *search, struct memory *memory) {
    if (search->in_pool)
        return memory_blocks_by_stack(memory, search->device);
    GHashTable *held = g_hash_table_new(NULL, NULL);
    GHashTableIter entries;
    void *backing = NULL;
    for (g_hash_table_iter_init(&entries, memory->backings);
         g_hash_table_iter_next(&entries, NULL, &backing);)
        add_held(held, &((struct backing *)backing)->allocation, search->device);
    return held;
}

static void roll_over(struct stack_record *stack, uint64_t repetition) {
    if (stack->repetition != repetition && stack->largest_now.bytes > stack->largest_before.bytes)
        stack->largest_before = stack->largest_now;
    if (stack->repetition != repetition)
        stack->largest_now.bytes = 0;
    stack->repetition = repetition;
}

static void see_anchor(struct repetition_search *search, struct memory *memory,
                       const struct trace_record *record) {
    struct repetitions *found = search->found;
    uint64_t total = found->anchor->count, per_stretch = total / MOST_STRETCHES + 1;
    if ((total - ++found->count) % per_stretch)
        return;
    const struct usage *usage = memory_usage(memory, search->device);
    search->in_use = search->in_pool ? &usage->in_pools : &usage->held;
    struct stretch next = {found->count - 1, record->time_us, record->offset, search->in_use->now,
                           held_by_stack(search, memory)};
    g_array_append_val(found->stretches, next);
    search->stretch = &g_array_index(found->stretches, struct stretch, found->stretches->len - 1);
}

static void apply(void *context, struct memory *memory, const struct trace_record *record) {
    struct repetition_search *search = context;
    struct request request;
    if (search->found->anchor && counts(search, record, &request)) {
        struct stack_record *stack = record_of(search, request.site);
        if (stack == search->found->anchor)
            see_anchor(search, memory, record);
        roll_over(stack, search->found->count);
        if (request.bytes > stack->largest_now.bytes)
            stack->largest_now = request;
    }
    memory_apply(memory, record);
    if (search->stretch)
        search->stretch->floor = MIN(search->stretch->floor, search->in_use->now);
}

static void stretch_clear(void *stretch) { g_hash_table_unref(((struct stretch *)stretch)->held); }

static struct repetition_search *begin(struct repetition_search scope) {
    struct repetition_search *search = g_new(struct repetition_search, 1);
    *search = scope;
    search->found = g_new(struct repetitions, 1);
    *search->found =
        (struct repetitions){.stacks = address_map_new(),
                             .stretches = g_array_new(false, false, sizeof(struct stretch))};
    g_array_set_clear_func(search->found->stretches, stretch_clear);
    count_stacks(search);
    search->found->anchor = choose_anchor(search);
    return search;
}

static void repetitions_free(void *found) {
    struct repetitions *repetitions = found;
    void *stack = NULL;
    for (size_t at = 0; (stack = address_map_next(&repetitions->stacks, &at));)
        g_free(stack);
    address_map_clear(&repetitions->stacks);
    g_array_unref(repetitions->stretches);
    g_free(repetitions);
}

struct repetition_search *repetition_search_before(const struct refusal *failure) {
    return begin((struct repetition_search){failure->process, failure->origin.device,
                                            failure->offset, failure, .in_pool = true});
}

struct rider repetition_search_rider(struct repetition_search *search) {
    return (struct rider){apply, search};
}

void repetition_search_hand_over(struct repetition_search *search, struct analysis *analysis) {
    if (!search)
        return;
    struct repetitions *found = analysis_own(analysis, search->found, repetitions_free);
    struct stack_record *stack = NULL;
    for (size_t at = 0; (stack = address_map_next(&found->stacks, &at));)
        roll_over(stack, found->count);
    if (analysis->device && analysis->device->has_pool == search->in_pool)
        analysis->measured.repetitions = found;
    g_free(search);
}

const struct repetitions *repetitions_of(struct analysis *analysis) {
    if (analysis->measured.repetitions)
        return analysis->measured.repetitions;
    struct repetition_search *search = begin((struct repetition_search){
        analysis->process, analysis->device->where, analysis->state->memory->last_offset,
        analysis->request, .in_pool = analysis->device->has_pool});
    struct memory *memory = memory_new(analysis->process, 0, 0);
    struct records records = records_of(analysis->process);
    struct trace_record record;
    while (search->found->anchor && records_next(&records, &record) &&
           record.offset <= search->last_offset)
        apply(search, memory, &record);
    memory_free(memory);
    repetition_search_hand_over(search, analysis);
    return analysis->measured.repetitions;
}

uint64_t stretch_held(const struct stretch *stretch, struct trace_site site) {
    return GPOINTER_TO_SIZE(g_hash_table_lookup(stretch->held, stack_key(site)));
}
