#include "measure/leak.h"

#include "base/sort.h"
#include "measure/holders.h"

static void leak_clear(void *leak) { g_ptr_array_unref(((struct leak *)leak)->blocks); }

GArray *leak_candidates(struct analysis *analysis, bool in_pool) {
    g_autoptr(GPtrArray) live = g_ptr_array_new();
    FOR_EACH(struct allocation, block, analysis->device->live)
        if (!block->managed && (block->pool != NULL) == in_pool)
            g_ptr_array_add(live, block);
    SORT_POINTERS_BY(struct allocation, offset, live);

    GArray *leaks = g_array_new(false, false, sizeof(struct leak));
    g_array_set_clear_func(leaks, leak_clear);
    g_autoptr(GHashTable) by_stack = g_hash_table_new(NULL, NULL);
    FOR_EACH(struct allocation, block, live) {
        GPtrArray *blocks = g_hash_table_lookup(by_stack, stack_key(block->site));
        if (!blocks) {
            blocks = g_ptr_array_new();
            g_hash_table_insert(by_stack, stack_key(block->site), blocks);
            g_array_append_vals(leaks, &(struct leak){block->site, .blocks = blocks}, 1);
        }
        g_ptr_array_add(blocks, block);
    }
    return analysis_own(analysis, leaks, (GDestroyNotify)g_array_unref);
}

static int most_gained_first(const void *left, const void *right) {
    const struct leak *a = left, *b = right;
    return descending(a->gained, b->gained)
               ?: ascending(leak_oldest(a)->offset, leak_oldest(b)->offset);
}

struct rise rise_from(const struct analysis *analysis, GArray *candidates) {
    g_array_sort(candidates, most_gained_first);
    struct rise rise = {0};
    guint count = 0;
    FOR_EACH(const struct leak, leak, candidates) {
        if (!leak->gained)
            break;
        uint64_t rounding = 0;
        FOR_EACH(const struct allocation, block, leak->blocks)
            rounding += inventory_rounding_of(analysis->device, block);
        rise.piled += leak->piled;
        rise.rounding += (uint64_t)((__uint128_t)rounding * leak->piled / MAX(leak_live(leak), 1));
        count++;
    }
    g_array_set_size(candidates, count);
    rise.leaks = count ? candidates : NULL;
    return rise;
}

uint64_t leak_live(const struct leak *leak) {
    uint64_t bytes = 0;
    FOR_EACH(const struct allocation, block, leak->blocks)
        bytes += block->bytes;
    return bytes;
}

struct holder leak_holder(const struct analysis *analysis, const struct leak *leak) {
    struct holder oldest = identity_in(analysis, leak_oldest(leak)).holder;
    for (guint i = 1; !oldest.path && i < leak->blocks->len; i++) {
        struct holder holder = identity_in(analysis, leak->blocks->pdata[i]).holder;
        if (is_collection(&holder) && !holder.through_graph)
            return holder;
    }
    return oldest;
}

bool is_refused_stack(const struct analysis *analysis, struct trace_site site) {
    return analysis->request && stack_key(site) == stack_key(analysis->request->site);
}
