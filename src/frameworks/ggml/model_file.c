#include "frameworks/ggml/model_file.h"

#include "base/for_each.h"
#include "base/numbers.h"
#include "frameworks/ggml/gguf.h"
#include "secrets/masked_text.h"

#include <glob.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_LAYERS = 1024, MAX_PARTS = 1024 };

/* 0 unless it is a file of that size, or of any if that is 0. */
static ino_t inode_of(const char *path, uint64_t bytes) {
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) &&
                   (!bytes || (uint64_t)file.st_size == bytes)
               ? file.st_ino
               : 0;
}

/* NULL unless exactly one such file matches, through however many links. */
static char *only_match(const char *pattern, uint64_t bytes) {
    glob_t matches = {0};
    const char *found = NULL;
    ino_t last = 0;
    unsigned count = 0;
    size_t paths = glob(pattern, 0, NULL, &matches) == 0 ? matches.gl_pathc : 0;
    for (size_t i = 0; i < paths; i++) {
        ino_t inode = inode_of(matches.gl_pathv[i], bytes);
        if (inode && inode != last) {
            found = matches.gl_pathv[i];
            last = inode;
            count++;
        }
    }
    char *only = count == 1 ? g_strdup(found) : NULL;
    globfree(&matches);
    return only;
}

/* A hash in a path, as in Hugging Face's cache, looks like a secret. Its mask then stands for any
 * name, or for a few folders. */
static char *find_file(const char *path, uint64_t bytes) {
    static const char *const wildcards[] = {"*", "*/*", "*/*/*"};
    g_auto(GStrv) pieces = g_strsplit(path, SECRET_MASK, 2);
    if (g_strv_length(pieces) < 2)
        return inode_of(path, bytes) ? g_strdup(path) : NULL;
    bool is_near_root = strchr(pieces[0], '/') == strrchr(pieces[0], '/');
    char *found = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(wildcards) && !found && !is_near_root; i++) {
        g_autofree char *pattern = g_strjoinv(wildcards[i], pieces);
        found = only_match(pattern, bytes);
    }
    return found;
}

static bool add_parts(struct gguf *gguf, const char *first) {
    if (!gguf_add(gguf, first))
        return false;
    unsigned count = (unsigned)gguf_largest(gguf, "count");
    const char *suffix = g_strrstr(first, "-00001-of-");
    for (unsigned part = 2; part <= count; part++) {
        g_autofree char *path = suffix ? g_strdup_printf("%.*s-%05u-of-%05u.gguf",
                                                         (int)(suffix - first), first, part, count)
                                       : NULL;
        if (!path || count > MAX_PARTS || !gguf_add(gguf, path))
            return false;
    }
    return true;
}

/* Embeddings stay on the CPU. A model with no matrix for its output has a copy of them instead. */
static void add_tensors(struct model_file *model, const GArray *tensors, unsigned used_layers) {
    uint64_t embeddings = 0, matrix = 0;
    FOR_EACH(const struct gguf_tensor, tensor, tensors) {
        if (g_str_has_prefix(tensor->name, "blk.")) {
            uint64_t number = g_ascii_strtoull(tensor->name + strlen("blk."), NULL, 10);
            struct layer unused = {0};
            struct layer *layer = number < used_layers ? layer_at(model, number) : &unused;
            layer->weights += tensor->bytes;
            layer->experts += strstr(tensor->name, "_exps") ? tensor->bytes : 0;
            layer->largest_tensor = MAX(layer->largest_tensor, tensor->bytes);
        } else if (strcmp(tensor->name, "token_embd.weight") == 0) {
            embeddings = tensor->bytes;
            model->words = tensor->rows & G_MAXINT32;
        } else if (strcmp(tensor->name, "output.weight") == 0) {
            matrix = tensor->bytes;
        } else if (!strstr(tensor->name, "_embd.")) {
            model->output += tensor->bytes;
        }
    }
    model->output += matrix ?: embeddings;
}

static uint64_t state_items(const struct gguf *gguf) {
    uint64_t inner = gguf_largest(gguf, "ssm.inner_size");
    uint64_t state = gguf_largest(gguf, "ssm.state_size");
    uint64_t convolved = inner + 2 * gguf_largest(gguf, "ssm.group_count") * state;
    return inner * state + bytes_less(gguf_largest(gguf, "ssm.conv_kernel"), 1) * convolved;
}

static unsigned window_period(const char *architecture) {
    static const struct {
        const char *architecture;
        unsigned period;
    } known[] = {{"gemma2", 2}, {"gemma3", 6}, {"gpt-oss", 2}, {"cohere2", 4}};
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (g_strcmp0(architecture, known[i].architecture) == 0)
            return known[i].period;
    return 0;
}

static struct model_file *model_in(const struct gguf *gguf) {
    uint64_t count = gguf_largest(gguf, "block_count");
    if (!count || count > MAX_LAYERS)
        return NULL;
    uint64_t width = gguf_largest(gguf, "embedding_length");
    uint64_t heads = gguf_largest(gguf, "attention.head_count"), usual = heads ? width / heads : 0;
    uint64_t dense = gguf_largest(gguf, "feed_forward_length");
    uint64_t expert = MAX(gguf_largest(gguf, "expert_feed_forward_length") ?: dense, width);
    struct model_file *model = g_new(struct model_file, 1);
    *model = (struct model_file){
        .layers = g_array_set_size(g_array_new(false, true, sizeof(struct layer)), (guint)count),
        .width = width,
        .heads = heads,
        .key_size = gguf_largest(gguf, "attention.key_length") ?: usual,
        .value_size = gguf_largest(gguf, "attention.value_length") ?: usual,
        .hidden = MAX(MAX(dense, expert * gguf_largest(gguf, "expert_used_count")),
                      2 * gguf_largest(gguf, "ssm.inner_size")),
        .trained_context = gguf_largest(gguf, "context_length"),
        .window = gguf_largest(gguf, "attention.sliding_window"),
        .window_period = window_period(gguf->architecture),
        .state_items = state_items(gguf),
        .has_latent_cache = gguf_largest(gguf, "attention.kv_lora_rank")};
    /* Layers that predict further tokens are in the file, but are not loaded. */
    unsigned used = (unsigned)bytes_less(count, gguf_largest(gguf, "nextn_predict_layers"));
    const char *cached_heads = g_hash_table_contains(gguf->numbers, "attention.head_count_kv")
                                   ? "attention.head_count_kv"
                                   : "attention.head_count";
    for (unsigned number = 0; number < used; number++)
        layer_at(model, number)->cell_items =
            gguf_number_at(gguf, cached_heads, number) * (model->key_size + model->value_size);
    add_tensors(model, gguf->tensors, used);
    return model;
}

struct model_file *model_file_read(const char *path, uint64_t bytes) {
    g_autofree char *first = find_file(path, bytes);
    struct gguf gguf = gguf_new();
    struct model_file *model = first && add_parts(&gguf, first) ? model_in(&gguf) : NULL;
    gguf_clear(&gguf);
    return model;
}

void model_file_free(void *model) {
    g_array_unref(((struct model_file *)model)->layers);
    g_free(model);
}
