#include "record/feeds/ggml/llama_notes.h"

#include "record/core/hook_guard.h"
#include "record/core/session.h"
#include "record/names/naming_records.h"

#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_CACHE_TENSORS = 1024, WORD_SIZE = 24 };

struct tensor_note {
    char name[GGML_NAME_SIZE], type[WORD_SIZE], operator[WORD_SIZE];
    int64_t sizes[GGML_RANK];
    uint64_t bytes;
};

struct notes {
    char path[PATH_MAX];
    uint64_t file_bytes;
    bool can_fit;
    struct context_options options;
    char key_type[WORD_SIZE], value_type[WORD_SIZE];
    bool has_graph, has_flash_attention;
    uint64_t trial_bytes, trial_tokens;
    unsigned refused_count;
    struct tensor_note largest_refused;
    size_t cache_count;
    struct tensor_note caches[MAX_CACHE_TENSORS];
};

/* The session's lock covers them. ggml's accessors, which are called under it, take no lock. */
static struct notes *_Atomic notes;

#define COPY(array, text) (void)snprintf(array, sizeof(array), "%s", text)

/* Links are not followed, since a model's other parts are found by its name. */
static void note_file(struct notes *fresh, const char *path) {
    if (*path != '/' && getcwd(fresh->path, sizeof fresh->path - 1))
        fresh->path[strlen(fresh->path)] = '/';
    strncat(fresh->path, path, sizeof fresh->path - strlen(fresh->path) - 1);
    struct stat file;
    if (stat(path, &file) == 0)
        fresh->file_bytes = (uint64_t)file.st_size;
}

void llama_note_model(const char *path, bool can_fit) {
    HOOK_GUARD;
    struct notes *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return;
    note_file(fresh, path);
    fresh->can_fit = can_fit;
    if (session_lock() && (!notes || strcmp(notes->path, fresh->path) != 0))
        fresh = atomic_exchange(&notes, fresh);
    session_unlock();
    free(fresh);
}

bool llama_has_opened_model(void) { return notes; }

static bool lock_notes(void) { return notes && session_lock(); }

void llama_note_context(const struct ggml *ggml, struct context_options options) {
    HOOK_GUARD;
    if (!lock_notes())
        return;
    notes->options = options;
    COPY(notes->key_type, options.has_cache_types ? ggml->type_name(options.key_type) : "");
    COPY(notes->value_type, options.has_cache_types ? ggml->type_name(options.value_type) : "");
    session_unlock();
}

static void note_tensor(struct tensor_note *note, const struct ggml *ggml,
                        const struct ggml_tensor *tensor) {
    COPY(note->name, ggml->name(tensor));
    COPY(note->type, ggml->type_name(tensor->type));
    COPY(note->operator, ggml->operator_name(tensor));
    memcpy(note->sizes, tensor->sizes, sizeof note->sizes);
    note->bytes = ggml->bytes(tensor);
}

static void note_refused(const struct ggml *ggml, const struct ggml_tensor *tensor) {
    if (notes->refused_count++ == 0 || ggml->bytes(tensor) > notes->largest_refused.bytes)
        note_tensor(&notes->largest_refused, ggml, tensor);
}

static void note_if_cache(const struct ggml *ggml, const struct ggml_tensor *tensor) {
    const char *name = ggml->name(tensor);
    if (strncmp(name, "cache_", strlen("cache_")) != 0)
        return;
    size_t index = 0;
    while (index < notes->cache_count && strcmp(notes->caches[index].name, name) != 0)
        index++;
    if (index == MAX_CACHE_TENSORS)
        return;
    notes->cache_count += index == notes->cache_count;
    note_tensor(&notes->caches[index], ggml, tensor);
}

void llama_note_tensors(const struct ggml *ggml, void *context, bool is_refused) {
    HOOK_GUARD;
    if (!lock_notes())
        return;
    notes->refused_count = 0;
    for (struct ggml_tensor *tensor = ggml->first_tensor(context); tensor;
         tensor = ggml->next_tensor(context, tensor)) {
        if (strcmp(ggml->operator_name(tensor), "NONE") != 0) /* a view */
            continue;
        note_if_cache(ggml, tensor);
        if (is_refused)
            note_refused(ggml, tensor);
    }
    session_unlock();
}

void llama_note_graph(const struct ggml *ggml, void *graph, uint64_t trial_bytes) {
    HOOK_GUARD;
    if (!lock_notes())
        return;
    notes->has_graph = true;
    notes->has_flash_attention = false;
    for (int i = 0; i < ggml->node_count(graph) && !notes->has_flash_attention; i++)
        notes->has_flash_attention =
            strcmp(ggml->operator_name(ggml->node(graph, i)), "FLASH_ATTN_EXT") == 0;
    if (trial_bytes) {
        notes->trial_bytes = trial_bytes;
        notes->trial_tokens = notes->options.tokens;
    }
    notes->refused_count = 0;
    session_unlock();
}

/* The others look into memory that is not the compute buffer's, or that another node counts. */
static bool has_own_memory(const char *operator) {
    static const char *const views[] = {"NONE",      "VIEW", "RESHAPE", "PERMUTE",
                                        "TRANSPOSE", "CPY",  "SET_ROWS"};
    for (size_t i = 0; i < sizeof views / sizeof *views; i++)
        if (strcmp(operator, views[i]) == 0)
            return false;
    return true;
}

void llama_note_refused_graph(const struct ggml *ggml, void *graph) {
    HOOK_GUARD;
    if (!lock_notes())
        return;
    for (int i = 0; i < ggml->node_count(graph); i++)
        if (has_own_memory(ggml->operator_name(ggml->node(graph, i))))
            note_refused(ggml, ggml->node(graph, i));
    session_unlock();
}

static const char *decimal(char text[WORD_SIZE], uint64_t number) {
    (void)snprintf(text, WORD_SIZE, "%" PRIu64, number);
    return text;
}
#define DECIMAL(number) decimal((char[WORD_SIZE]){0}, (uint64_t)(number))
#define FLAG(value) ((value) ? "True" : "False")
#define WRITE_FACT(...)                                                                            \
    record_program_fact((const char *[]){__VA_ARGS__},                                             \
                        sizeof(const char *[]){__VA_ARGS__} / sizeof(const char *))

static void write_tensor(const char *kind, const struct tensor_note *note, unsigned count) {
    WRITE_FACT(kind, "name", note->name, "type", note->type, "operator", note->operator, "bytes",
               DECIMAL(note->bytes), "ne0", DECIMAL(note->sizes[0]), "ne1", DECIMAL(note->sizes[1]),
               "ne2", DECIMAL(note->sizes[2]), "ne3", DECIMAL(note->sizes[3]), "among",
               DECIMAL(count));
}

static void write_notes(const struct notes *all) {
    const struct context_options *options = &all->options;
    WRITE_FACT("llama", "file_bytes", DECIMAL(all->file_bytes), "can_fit", FLAG(all->can_fit),
               "tokens", DECIMAL(options->tokens), "batch", DECIMAL(options->batch), "microbatch",
               DECIMAL(options->microbatch), "sequences", DECIMAL(options->sequences),
               "flash_attention", options->flash_attention ?: "", "has_flash_switch",
               FLAG(options->has_flash_switch), "key_type", all->key_type, "value_type",
               all->value_type, "has_graph", FLAG(all->has_graph), "graph_has_flash",
               FLAG(all->has_flash_attention), "trial_bytes", DECIMAL(all->trial_bytes),
               "trial_tokens", DECIMAL(all->trial_tokens));
    record_masked_fact("llama_model", all->path);
    if (all->refused_count)
        write_tensor("llama_refused", &all->largest_refused, all->refused_count);
    for (size_t i = 0; i < all->cache_count; i++)
        write_tensor("llama_cache", &all->caches[i], 1);
}

void llama_describe(const void *unused) {
    HOOK_GUARD;
    struct notes *copy = notes ? malloc(sizeof *copy) : NULL;
    if (copy && lock_notes()) {
        *copy = *notes;
        session_unlock();
        write_notes(copy);
    }
    free(copy);
}
