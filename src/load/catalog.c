#include "load/catalog.h"

#include "symbols/binary.h"
#include "symbols/python_lines.h"
#include "system/uuid.h"
#include "trace/dtype.h"

#include <string.h>

/* Most stacks are never shown, and naming a native one is slow, so that waits for first use. */
struct stack {
    GArray *resolved;
    size_t depth;
    struct trace_frame frames[];
};

struct catalog {
    struct strings *strings;
    char *trace_path;
    struct trace_header header;
    struct sidecar *sidecar; /* NULL until first use */
    GArray *raised_stacks;
    GHashTable *facts;
    GPtrArray *numbered[RECORD_DEFINITION_END];
    GPtrArray *pools; /* each once, by its own number and not the trace's */
    GArray *origins;  /* by number, from 0: every event looks here */
    struct card cards[TRACE_MAX_DEVICES];
    GArray *no_frames;
};

static void stack_free(void *stack) {
    g_clear_pointer(&((struct stack *)stack)->resolved, g_array_unref);
    g_free(stack);
}

/* Traces from before pools had an identity hold only these two. */
enum { FIRST_TORCH_POOL, FIRST_OWN_POOL };

static struct pool *pool_with(struct catalog *catalog, const char *key, const char *name) {
    FOR_EACH(struct pool, known, catalog->pools)
        if (known->key == key && known->name == name)
            return known;
    struct pool *pool = g_new(struct pool, 1);
    *pool = (struct pool){framework_with_key(key), key, name, catalog->pools->len};
    g_ptr_array_add(catalog->pools, pool);
    return pool;
}

struct catalog *catalog_new(const char *trace_path, const struct trace_header *header) {
    struct catalog *catalog = g_new0(struct catalog, 1);
    catalog->strings = strings_new();
    catalog->trace_path = g_strdup(trace_path);
    catalog->header = *header;
    catalog->raised_stacks = g_array_new(false, false, sizeof(uint32_t));
    catalog->origins = g_array_new(false, false, sizeof(struct trace_origin));
    g_array_append_vals(catalog->origins,
                        &(struct trace_origin){0, TRACE_NO_DEVICE, FIRST_OWN_POOL, TRACE_NO_STREAM},
                        1);
    catalog->facts = g_hash_table_new(g_str_hash, g_str_equal);
    catalog->no_frames = g_array_new(false, false, sizeof(struct frame));
    for (int type = 0; type < RECORD_DEFINITION_END; type++) {
        bool is_stack = type == RECORD_PYTHON_STACK || type == RECORD_NATIVE_STACK;
        catalog->numbered[type] = g_ptr_array_new_with_free_func(is_stack ? stack_free : g_free);
    }
    g_ptr_array_set_free_func(catalog->numbered[RECORD_BINARY], (GDestroyNotify)binary_free);
    g_ptr_array_set_free_func(catalog->numbered[RECORD_POOL], NULL);
    catalog->pools = g_ptr_array_new_with_free_func(g_free);
    pool_with(catalog, strings_add(catalog->strings, TRACE_FRAMEWORK_TORCH), NULL);
    pool_with(catalog, strings_add(catalog->strings, TRACE_FRAMEWORK_OWN), NULL);
    return catalog;
}

void catalog_free(struct catalog *catalog) {
    for (int type = 0; type < RECORD_DEFINITION_END; type++)
        g_ptr_array_unref(catalog->numbered[type]);
    g_hash_table_unref(catalog->facts);
    g_array_unref(catalog->origins);
    g_ptr_array_unref(catalog->pools);
    g_array_unref(catalog->no_frames);
    g_array_unref(catalog->raised_stacks);
    g_clear_pointer(&catalog->sidecar, sidecar_free);
    g_free(catalog->trace_path);
    strings_free(catalog->strings);
    g_free(catalog);
}

struct strings *catalog_strings(const struct catalog *catalog) {
    return catalog->strings;
}

const char *catalog_text(const struct catalog *catalog, struct trace_bytes bytes) {
    g_autofree char *copy = g_strndup((const char *)bytes.data, bytes.length);
    return strings_add(catalog->strings, copy);
}

const char *catalog_text_if_any(const struct catalog *catalog, struct trace_bytes bytes) {
    return bytes.length ? catalog_text(catalog, bytes) : NULL;
}

static const char *wide_text(const struct catalog *catalog, struct trace_wide_text wide) {
    g_autoptr(GString) utf8 = g_string_new(NULL);
    for (size_t at = 0; wide.width && at + wide.width <= wide.units.length; at += wide.width) {
        gunichar character = 0;
        memcpy(&character, wide.units.data + at, wide.width);
        /* Python holds a file name's undecodable bytes as these surrogates. */
        if (character >= 0xdc80 && character <= 0xdcff)
            g_string_append_c(utf8, (char)character);
        else
            g_string_append_unichar(utf8, character);
    }
    return strings_add(catalog->strings, utf8->str);
}

static const char *uuid_text(const struct catalog *catalog, struct trace_bytes uuid) {
    char written[UUID_TEXT_SIZE];
    if (uuid.length != UUID_BYTES)
        return NULL;
    uuid_format(uuid.data, written);
    return strings_add(catalog->strings, written);
}

static void move_bytes(struct trace_bytes *bytes, uint8_t **room) {
    bytes->data = memcpy(*room, bytes->data, bytes->length);
    *room += bytes->length;
}

static struct trace_code *code_new(const struct trace_code *read) {
    struct trace_code *code = g_malloc(sizeof *code + read->file.units.length +
                                       read->name.units.length + read->lines.length);
    uint8_t *room = (uint8_t *)(code + 1);
    *code = *read;
    move_bytes(&code->file.units, &room);
    move_bytes(&code->name.units, &room);
    move_bytes(&code->lines, &room);
    return code;
}

struct shape *shape_new(const char *dtype, uint64_t bytes, size_t rank, const uint64_t *sizes) {
    struct shape *shape = g_malloc(sizeof *shape + rank * sizeof *sizes);
    *shape = (struct shape){dtype, bytes, rank};
    memcpy(shape->sizes, sizes, rank * sizeof *sizes);
    return shape;
}

static struct shape *shape_from(struct catalog *catalog, const struct trace_record *record) {
    const struct dtype *dtype = dtype_from_code(record->shape.dtype);
    const char *name = dtype ? dtype->name : catalog_text_if_any(catalog, record->shape.dtype_name);
    return shape_new(name, record->shape.bytes, record->shape.rank, record->shape.sizes);
}

static struct stack *stack_new(const struct trace_record *record) {
    size_t frames_bytes = record->stack.depth * sizeof *record->stack.frames;
    struct stack *stack = g_malloc(sizeof *stack + frames_bytes);
    *stack = (struct stack){.depth = record->stack.depth};
    memcpy(stack->frames, record->stack.frames, frames_bytes);
    return stack;
}

static void *look_up(const struct catalog *catalog, enum trace_type type, uint32_t number) {
    const GPtrArray *entries = catalog->numbered[type];
    return number >= 1 && number <= entries->len ? entries->pdata[number - 1] : NULL;
}

/* On another host, a file's path and age do not show that it is the one that ran. */
static struct binary *binary_from(const struct catalog *catalog,
                                  const struct trace_record *record) {
    bool is_here = g_strcmp0(catalog_fact(catalog, "host"), g_get_host_name()) == 0;
    return binary_new(catalog_text(catalog, record->binary.path), record->binary.build_id,
                      is_here ? catalog->header.start_realtime_ns : 0);
}

static void note_addresses(struct catalog *catalog, const struct trace_record *record) {
    for (size_t i = 0; i < record->stack.depth; i++) {
        struct binary *binary = look_up(catalog, RECORD_BINARY, record->stack.frames[i].owner);
        if (binary)
            binary_note_address(binary, record->stack.frames[i].position);
    }
}

/* In those older traces, only PyTorch's blocks came with a device. */
static void add_origin(struct catalog *catalog, struct trace_origin origin) {
    const struct pool *pool = look_up(catalog, RECORD_POOL, origin.pool);
    origin.pool = pool                               ? pool->number
                  : origin.device == TRACE_NO_DEVICE ? FIRST_OWN_POOL
                                                     : FIRST_TORCH_POOL;
    g_array_append_val(catalog->origins, origin);
}

void catalog_add(struct catalog *catalog, const struct trace_record *record) {
    void *entry = NULL;
    switch (record->type) {
    case RECORD_FACT:
        g_hash_table_insert(catalog->facts, (void *)catalog_text(catalog, record->fact.name),
                            (void *)catalog_text(catalog, record->fact.value));
        return;
    case RECORD_DEVICE:
        catalog->cards[record->device.ordinal] = (struct card){
            record->device.capacity, catalog_text_if_any(catalog, record->device.name),
            uuid_text(catalog, record->device.uuid), record->device.integrated};
        return;
    case RECORD_ORIGIN:
        add_origin(catalog, record->defined_origin);
        return;
    case RECORD_POOL:
        entry = pool_with(catalog, catalog_text(catalog, record->pool.framework),
                          catalog_text_if_any(catalog, record->pool.name));
        break;
    case RECORD_SHAPE:
        entry = shape_from(catalog, record);
        break;
    case RECORD_PYTHON_CODE:
        entry = code_new(&record->code);
        break;
    case RECORD_BINARY:
        entry = binary_from(catalog, record);
        break;
    case RECORD_PYTHON_STACK:
        entry = stack_new(record);
        break;
    case RECORD_NATIVE_STACK:
        note_addresses(catalog, record);
        entry = stack_new(record);
        break;
    case RECORD_OUTCOME:
        if (record->outcome.kind == OUTCOME_RAISED)
            g_array_append_vals(catalog->raised_stacks, &record->outcome.python_stack, 1);
        return;
    default:
        return;
    }
    g_ptr_array_add(catalog->numbered[record->type], entry);
}

const char *catalog_fact(const struct catalog *catalog, const char *name) {
    return g_hash_table_lookup(catalog->facts, name);
}

struct trace_origin catalog_origin(const struct catalog *catalog, uint32_t number) {
    const GArray *origins = catalog->origins;
    return g_array_index(origins, struct trace_origin, number < origins->len ? number : 0);
}

const struct shape *catalog_shape(const struct catalog *catalog, uint32_t number) {
    return look_up(catalog, RECORD_SHAPE, number);
}

const struct card *catalog_card(const struct catalog *catalog, int ordinal) {
    static const struct card unknown;
    return ordinal >= 0 && ordinal < TRACE_MAX_DEVICES ? &catalog->cards[ordinal] : &unknown;
}

bool catalog_has_binary(const struct catalog *catalog, const char *part_of_name) {
    const GPtrArray *binaries = catalog->numbered[RECORD_BINARY];
    for (guint i = 0; i < binaries->len; i++)
        if (strstr(binary_path(binaries->pdata[i]), part_of_name))
            return true;
    return false;
}

bool catalog_stack_has_binary(const struct catalog *catalog, uint32_t native_stack,
                              const char *part_of_name) {
    const struct stack *stack = look_up(catalog, RECORD_NATIVE_STACK, native_stack);
    for (size_t i = 0; stack && i < stack->depth; i++) {
        const struct binary *binary = look_up(catalog, RECORD_BINARY, stack->frames[i].owner);
        if (binary && strstr(binary_path(binary), part_of_name))
            return true;
    }
    return false;
}

const struct framework *catalog_framework(const struct catalog *catalog) {
    FOR_EACH(const struct framework, framework, frameworks)
        if (framework->binary && catalog_has_binary(catalog, framework->binary))
            return framework;
    return &generic_framework;
}

const struct pool *catalog_pool(const struct catalog *catalog, unsigned number) {
    return number < catalog->pools->len ? catalog->pools->pdata[number] : NULL;
}

bool catalog_defines_pool_of(const struct catalog *catalog, const struct framework *framework) {
    FOR_EACH(const struct pool, pool, catalog->numbered[RECORD_POOL])
        if (pool->framework == framework)
            return true;
    return false;
}

const char *catalog_home_path(const struct catalog *catalog) {
    const char *home = catalog_fact(catalog, "home_path");
    bool is_away = home && g_strcmp0(catalog_fact(catalog, "local_path"), catalog->trace_path) == 0;
    return is_away ? home : catalog->trace_path;
}

struct sidecar *catalog_sidecar(struct catalog *catalog) {
    if (!catalog->sidecar)
        catalog->sidecar = sidecar_read(catalog_home_path(catalog), &catalog->header);
    return catalog->sidecar;
}

void catalog_describe_all(struct catalog *catalog, int64_t deadline_us) {
    const GPtrArray *binaries = catalog->numbered[RECORD_BINARY];
    for (guint i = 0; i < binaries->len; i++)
        binary_describe_all(binaries->pdata[i], catalog_sidecar(catalog), deadline_us);
}

void catalog_list_lost_binaries(struct catalog *catalog, GPtrArray *paths) {
    const GPtrArray *binaries = catalog->numbered[RECORD_BINARY];
    for (guint i = 0; i < binaries->len; i++) {
        const char *path = binary_path(binaries->pdata[i]);
        if (!g_ptr_array_find(paths, path, NULL) &&
            binary_is_lost(binaries->pdata[i], catalog_sidecar(catalog)))
            g_ptr_array_add(paths, (void *)path);
    }
}

const GArray *catalog_raised_stacks(const struct catalog *catalog) {
    return catalog->raised_stacks;
}

/* Naming gives it. Failing that, IPython's own names for cells have it, though Jupyter's do not. */
static unsigned cell_of(const struct catalog *catalog, const char *file) {
    static const char prefix[] = "<ipython-input-";
    g_autofree char *fact = g_strconcat("cell ", file, NULL);
    const char *number = catalog_fact(catalog, fact);
    if (!number && g_str_has_prefix(file, prefix))
        number = file + strlen(prefix);
    return number ? (unsigned)g_ascii_strtoull(number, NULL, 10) : 0;
}

static void add_python_frame(struct catalog *catalog, struct trace_frame raw, GArray *stack) {
    const struct trace_code *code = look_up(catalog, RECORD_PYTHON_CODE, raw.owner);
    struct frame frame = {0};
    if (code) {
        frame.file = wide_text(catalog, code->file);
        frame.function = wide_text(catalog, code->name);
        frame.line = raw.position ? python_line_at(code, raw.position - 1) : 0;
        frame.cell = cell_of(catalog, frame.file);
        frame.first_line = code->first_line;
        g_autoptr(GBytes) lines = g_bytes_new_static(code->lines.data, code->lines.length);
        frame.code_hash = g_bytes_hash(lines);
    }
    /* A dry run's own Python is no part of the program. */
    if (!frame.file || !strstr(frame.file, "/oomtrace/python/oomtrace_fit/"))
        g_array_append_val(stack, frame);
}

static void add_native_frame(struct catalog *catalog, struct trace_frame raw, GArray *stack) {
    struct binary *binary = look_up(catalog, RECORD_BINARY, raw.owner);
    if (binary)
        binary_describe(binary, catalog_sidecar(catalog), raw.position, stack);
    else
        g_array_append_vals(stack, &(struct frame){.binary = "", .address = raw.position}, 1);
}

static const GArray *resolve(struct catalog *catalog, enum trace_type type, uint32_t number,
                             void (*add_frame)(struct catalog *, struct trace_frame, GArray *)) {
    struct stack *stack = look_up(catalog, type, number);
    if (!stack)
        return catalog->no_frames;
    if (!stack->resolved) {
        stack->resolved = g_array_new(false, false, sizeof(struct frame));
        for (size_t i = 0; i < stack->depth; i++)
            add_frame(catalog, stack->frames[i], stack->resolved);
    }
    return stack->resolved;
}

const GArray *catalog_python_stack(struct catalog *catalog, uint32_t number) {
    return resolve(catalog, RECORD_PYTHON_STACK, number, add_python_frame);
}

const GArray *catalog_native_stack(struct catalog *catalog, uint32_t number) {
    return resolve(catalog, RECORD_NATIVE_STACK, number, add_native_frame);
}

const GArray *catalog_stack(struct catalog *catalog, struct trace_site site) {
    return site.python_stack ? catalog_python_stack(catalog, site.python_stack)
                             : catalog_native_stack(catalog, site.native_stack);
}
