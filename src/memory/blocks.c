#include "memory/blocks.h"

#include "base/numbers.h"
#include "memory/sleep.h"

enum { HOMES = 4096, HOME_BITS = 21, BLOCKS_IN_A_SLAB = 256 };
/* To go through more than these again and again costs more than to keep their sums up to date. */
enum { MANY_BLOCKS = 16384 };

/* These spare a block its searches and its malloc. */
struct block_cache {
    struct usage *last_usage;
    int last_where;
    const struct pool *last_pool;
    GPtrArray *slabs;
    struct allocation *spare_blocks; /* joined by `next` */
    struct home homes[HOMES];
    bool has_later_pools; /* until then, a free need not ask whose it is */
    GTree *by_address;    /* of `block_map`'s; NULL until it is needed */
    /* The bytes of the live blocks on one device, by stack_key(). Likewise NULL until then. */
    GHashTable *tally;
    int tallied_where;
};

void blocks_init(struct memory *memory) {
    memory->block_map = address_map_new();
    memory->inner_map = address_map_new();
    memory->block_cache = g_new0(struct block_cache, 1);
    memory->block_cache->slabs = g_ptr_array_new_with_free_func(g_free);
}

static void put_back(struct block_cache *cache, struct allocation *block) {
    block->next = cache->spare_blocks;
    cache->spare_blocks = block;
}

static struct allocation *take_spare(struct block_cache *cache) {
    if (!cache->spare_blocks) {
        struct allocation *slab = g_new(struct allocation, BLOCKS_IN_A_SLAB);
        g_ptr_array_add(cache->slabs, slab);
        for (size_t i = BLOCKS_IN_A_SLAB; i-- > 0;)
            put_back(cache, &slab[i]);
    }
    struct allocation *block = cache->spare_blocks;
    cache->spare_blocks = block->next;
    return block;
}

void blocks_clear(struct memory *memory) {
    struct block_cache *cache = memory->block_cache;
    struct allocation *block = NULL;
    /* Only once there has been a search by address can a block have others inside it. */
    for (size_t at = 0; cache->by_address && (block = memory_next_block(memory, &at));)
        g_clear_pointer(&block->inner, g_tree_unref);
    for (size_t at = 0; (block = address_map_next(&memory->inner_map, &at));)
        g_clear_pointer(&block->inner, g_tree_unref);
    address_map_clear(&memory->block_map);
    address_map_clear(&memory->inner_map);
    g_clear_pointer(&cache->by_address, g_tree_unref);
    g_clear_pointer(&cache->tally, g_hash_table_unref);
    g_ptr_array_unref(cache->slabs);
    g_free(cache);
}

static struct range *sleeping_reserved_range(const struct memory *memory, uint64_t address) {
    struct range *reserved_range = ranges_overlapping(memory->reserved_ranges, address, 1);
    return reserved_range && reserved_range->space.may_sleep && !reserved_range->space.has_imports
               ? reserved_range
               : NULL;
}

inline const struct home *memory_home_of(struct memory *memory, uint64_t address) {
    struct home *home = &memory->block_cache->homes[(address >> HOME_BITS) % HOMES];
    if (home->range && home->generation == memory->range_generation &&
        address - home->range->address < home->range->bytes)
        return home;
    struct range *range = ranges_overlapping(memory->ranges, address, 1);
    *home = (struct home){
        range, range ? memory_pool_marker(memory, range) : sleeping_reserved_range(memory, address),
        memory->range_generation};
    return home;
}

static struct usage *usage_at(struct memory *memory, int where) {
    struct block_cache *cache = memory->block_cache;
    if (!cache->last_usage || cache->last_where != where) {
        cache->last_usage = memory_usage(memory, where);
        cache->last_where = where;
    }
    return cache->last_usage;
}

static uint64_t key_of(const struct allocation *block) {
    return block_key(block->pool ? block->pool->number : 0, block->address);
}

struct allocation *memory_newest_block_at(const struct memory *memory, uint64_t address) {
    struct allocation *newest = NULL;
    for (unsigned pool = 0; catalog_pool(memory->process->catalog, pool); pool++) {
        uint64_t key = block_key(pool, address);
        struct allocation *block =
            address_map_get(&memory->inner_map, key) ?: address_map_get(&memory->block_map, key);
        newest = block && (!newest || block->offset > newest->offset) ? block : newest;
    }
    return newest;
}

bool memory_holds(const struct memory *memory, const struct allocation *block) {
    const struct allocation *live = address_map_get(&memory->block_map, key_of(block));
    return live && live->offset == block->offset;
}

/* A stack that the trace never defined counts as none. */
static struct stack_history *history_of(const struct memory *memory, uint32_t python_stack) {
    return &g_array_index(memory->stacks, struct stack_history,
                          python_stack < memory->stacks->len ? python_stack : 0);
}

const struct stack_history *memory_stack_history(const struct memory *memory,
                                                 uint32_t python_stack) {
    return history_of(memory, python_stack);
}

static void note_made(struct memory *memory, const struct allocation *block) {
    struct stack_history *history = history_of(memory, block->site.python_stack);
    history->made++;
    history->last_offset = block->offset;
    if (block->site.shape < memory->first_stacks->len) {
        uint32_t *first = &g_array_index(memory->first_stacks, uint32_t, block->site.shape);
        *first = *first ?: block->site.python_stack;
    }
}

static int by_address(const void *left, const void *right) {
    const struct allocation *a = left, *b = right;
    return ascending(a->address, b->address) ?: ascending(a->offset, b->offset);
}

static int towards_block(const void *candidate, const void *address) {
    const struct allocation *block = candidate;
    uint64_t wanted = *(const uint64_t *)address;
    return wanted < block->address ? -1 : wanted - block->address >= block->bytes;
}

static GTree *blocks_by_address(struct memory *memory) {
    struct block_cache *cache = memory->block_cache;
    if (!cache->by_address) {
        cache->by_address = g_tree_new(by_address);
        struct allocation *block = NULL;
        for (size_t at = 0; (block = memory_next_block(memory, &at));)
            g_tree_insert(cache->by_address, block, block);
    }
    return cache->by_address;
}

/* The innermost block of another pool that has this block's first byte, or NULL. */
static struct allocation *block_around(struct memory *memory, const struct allocation *block) {
    struct allocation *around = NULL, *next = NULL;
    for (GTree *blocks = blocks_by_address(memory);
         blocks && (next = g_tree_search(blocks, towards_block, &block->address)) &&
         next->pool != block->pool;
         blocks = next->inner)
        around = next;
    return around;
}

static gboolean collect(void *block, void *unused, void *all) {
    g_ptr_array_add(all, block);
    return false;
}

/* What was cut from a block goes with it, at any depth. */
static void remove_inner_blocks(struct memory *memory, struct allocation *block) {
    g_autoptr(GPtrArray) gone = g_ptr_array_new();
    for (guint next = 0; block; block = next < gone->len ? gone->pdata[next++] : NULL) {
        if (block->inner)
            g_tree_foreach(block->inner, collect, gone);
        g_clear_pointer(&block->inner, g_tree_unref);
    }
    FOR_EACH(struct allocation, inner, gone) {
        address_map_take(&memory->inner_map, key_of(inner));
        put_back(memory->block_cache, inner);
    }
}

static void add_to(GHashTable *bytes_by_stack, const struct allocation *block, uint64_t change) {
    void *key = stack_key(block->site);
    uint64_t bytes = GPOINTER_TO_SIZE(g_hash_table_lookup(bytes_by_stack, key)) + change;
    if (bytes)
        g_hash_table_insert(bytes_by_stack, key, GSIZE_TO_POINTER(bytes));
    else
        g_hash_table_remove(bytes_by_stack, key);
}

static inline void tally(struct block_cache *cache, const struct allocation *block,
                         uint64_t change) {
    if (cache->tally && block->where == cache->tallied_where)
        add_to(cache->tally, block, change);
}

static void copy_entry(void *key, void *value, void *table) {
    g_hash_table_insert(table, key, value);
}

GHashTable *memory_blocks_by_stack(struct memory *memory, int where) {
    struct block_cache *cache = memory->block_cache;
    GHashTable *bytes = g_hash_table_new(NULL, NULL);
    if (cache->tally && cache->tallied_where == where) {
        g_hash_table_foreach(cache->tally, copy_entry, bytes);
        return bytes;
    }
    const struct allocation *block = NULL;
    for (size_t at = 0; (block = memory_next_block(memory, &at));)
        if (block->where == where)
            add_to(bytes, block, block->bytes);
    if (!cache->tally && memory->block_map.count > MANY_BLOCKS) {
        cache->tally = g_hash_table_new(NULL, NULL);
        cache->tallied_where = where;
        g_hash_table_foreach(bytes, copy_entry, cache->tally);
    }
    return bytes;
}

static void remove_block(struct memory *memory, uint64_t key, const struct trace_record *record) {
    struct block_cache *cache = memory->block_cache;
    struct allocation *block = address_map_take(&memory->block_map, key);
    if (!block && memory->inner_map.count)
        block = address_map_take(&memory->inner_map, key);
    if (!block)
        return;
    memory->changes++;
    if (block->inner)
        remove_inner_blocks(memory, block);
    if (block->outer) {
        g_tree_remove(block->outer->inner, block);
        put_back(cache, block);
        return;
    }
    if (cache->by_address)
        g_tree_remove(cache->by_address, block);
    tally(cache, block, -block->bytes);
    if (memory->watcher.context && !block->asleep)
        memory->watcher.block_ends(memory->watcher.context, block);
    if (block->link || block->asleep)
        sleep_dismiss_block(memory, block);
    timeline_change(&usage_at(memory, block->where)->in_pools, block->asleep - block->bytes,
                    record);
    struct stack_history *history = history_of(memory, block->site.python_stack);
    if (history->freed++ == 0)
        history->first_free_offset = record->offset;
    struct range *range =
        block->starts_range ? memory_home_of(memory, block->address)->range : NULL;
    if (range)
        range->emptied_offset = record->offset;
    put_back(cache, block);
}

void blocks_remove(struct memory *memory, const struct trace_record *record) {
    unsigned pool = memory->block_cache->has_later_pools
                        ? catalog_origin(memory->process->catalog, record->origin).pool
                        : 0;
    remove_block(memory, block_key(pool, record->block.address), record);
}

static int towards_range(const void *candidate, const void *wanted) {
    const struct allocation *block = candidate;
    const struct range *range = wanted;
    return block->address < range->address ? 1 : -(block->address - range->address >= range->bytes);
}

void blocks_see_release(struct memory *memory, struct range *range,
                        const struct trace_record *record) {
    const struct framework *framework = memory_pool_marker(memory, range)->pool->framework;
    if (framework != &generic_framework && range->emptied_offset && !range->backing->is_vmm)
        memory->flush_offset = record->offset;
    const struct allocation *block = NULL;
    while (framework->may_skip_frees &&
           (block = g_tree_search(blocks_by_address(memory), towards_range, range)))
        remove_block(memory, key_of(block), record);
}

/* A program's own pool does not say which device, so its blocks are where their segment is. */
void blocks_add(struct memory *memory, struct trace_origin origin,
                const struct trace_record *record) {
    struct block_cache *cache = memory->block_cache;
    uint64_t address = record->block.address, key = block_key(origin.pool, address);
    cache->has_later_pools |= origin.pool > 0;
    if (address_map_get(&memory->block_map, key) || memory->inner_map.count)
        remove_block(memory, key, record);
    if (!cache->last_pool || cache->last_pool->number != origin.pool)
        cache->last_pool = catalog_pool(memory->process->catalog, origin.pool);
    const struct home *home = memory_home_of(memory, address);
    const struct range *range = home->range;
    struct range *marker = home->marker;
    if (range && range->backing->allocation.managed)
        return;
    struct allocation *block = take_spare(cache);
    /* With a member left out, GCC clears the whole first, which takes a tenth of a replay. */
    *block = (struct allocation){.address = address,
                                 .bytes = record->block.bytes,
                                 .where = range ? range->backing->allocation.where : origin.device,
                                 .thread = origin.thread,
                                 .stream = origin.stream,
                                 .time_us = record->time_us,
                                 .site = record->block.site,
                                 .pool = cache->last_pool,
                                 .starts_range = range && range->address == address,
                                 .offset = record->offset,
                                 .api = 0,
                                 .managed = false,
                                 .outer = NULL,
                                 .inner = NULL,
                                 .name = NULL,
                                 .asleep = 0,
                                 .next = NULL,
                                 .link = NULL};
    bool may_be_inner =
        marker && marker->pool && (marker->pool != block->pool || cache->by_address);
    if (may_be_inner && (block->outer = block_around(memory, block))) {
        block->outer->inner = block->outer->inner ?: g_tree_new(by_address);
        g_tree_insert(block->outer->inner, block, block);
        address_map_set(&memory->inner_map, key, block);
        return;
    }
    address_map_set(&memory->block_map, key, block);
    if (cache->by_address)
        g_tree_insert(cache->by_address, block, block);
    note_made(memory, block);
    tally(cache, block, block->bytes);
    if (marker && marker->space.may_sleep && origin.device != TRACE_NO_DEVICE)
        sleep_admit_block(memory, marker, block);
    struct usage *usage = usage_at(memory, block->where);
    timeline_change(&usage->in_pools, block->bytes - block->asleep, record);
    if (usage->framework != block->pool->framework)
        usage->framework = usage->framework ? &generic_framework : block->pool->framework;
    if (marker && !marker->first_block) {
        marker->first_block = record->offset;
        marker->pool = block->pool;
        marker->stream = origin.stream;
    }
}
