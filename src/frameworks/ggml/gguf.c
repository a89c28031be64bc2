#include "frameworks/ggml/gguf.h"

#include "base/for_each.h"
#include "base/sort.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TYPE_STRING = 8, TYPE_ARRAY = 9, DEFAULT_ALIGNMENT = 32 };
enum { MAX_NAME = 256, MAX_RANK = 4, MAX_KEPT_ITEMS = 1024, MAX_ENTRIES = 1 << 16 };
#define MAX_HEADER (256 * MIB)

struct reader {
    FILE *file;
    uint64_t position;
    bool has_failed;
};

/* With no `to`, the bytes are skipped. */
static void take(struct reader *reader, void *to, uint64_t bytes) {
    char skipped[MAX_NAME];
    reader->has_failed |= bytes > MAX_HEADER - reader->position;
    if (reader->has_failed)
        return;
    reader->position += bytes;
    reader->has_failed = to || bytes <= sizeof skipped
                             ? fread(to ?: skipped, 1, bytes, reader->file) != bytes
                             : fseeko(reader->file, (off_t)bytes, SEEK_CUR) != 0;
}

static uint64_t take_number(struct reader *reader, unsigned bytes) {
    uint64_t number = 0;
    take(reader, &number, bytes);
    return GUINT64_FROM_LE(number);
}

/* Into room that is all zeros. */
static char *take_name(struct reader *reader, char name[MAX_NAME]) {
    uint64_t length = take_number(reader, 8);
    reader->has_failed |= length >= MAX_NAME;
    take(reader, name, length);
    return name;
}

/* The numbers in a value, if they are few. */
static GArray *take_value(struct reader *reader) {
    static const unsigned widths[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
    GArray *numbers = g_array_new(false, false, sizeof(uint64_t));
    uint64_t type = take_number(reader, 4), count = 1;
    if (type == TYPE_ARRAY) {
        type = take_number(reader, 4);
        count = take_number(reader, 8);
    }
    reader->has_failed |= type == TYPE_ARRAY || type >= G_N_ELEMENTS(widths);
    for (uint64_t i = 0; i < count && !reader->has_failed; i++) {
        uint64_t number = take_number(reader, widths[type] ?: 8);
        if (type == TYPE_STRING)
            take(reader, NULL, number);
        else if (count <= MAX_KEPT_ITEMS)
            g_array_append_val(numbers, number);
    }
    return numbers;
}

static void take_key(struct reader *reader, struct gguf *gguf) {
    const char *key = take_name(reader, (char[MAX_NAME]){0});
    const char *dot = strchr(key, '.');
    if (g_strcmp0(dot, ".block_count") == 0 && !gguf->architecture)
        gguf->architecture = g_strndup(key, (size_t)(dot - key));
    g_hash_table_insert(gguf->numbers, g_strdup(dot ? dot + 1 : key), take_value(reader));
}

static struct gguf_tensor take_tensor(struct reader *reader) {
    struct gguf_tensor tensor = {.name = g_strdup(take_name(reader, (char[MAX_NAME]){0}))};
    uint64_t rank = take_number(reader, 4);
    reader->has_failed |= rank > MAX_RANK;
    for (uint64_t i = 0; i < rank && !reader->has_failed; i++) {
        uint64_t size = take_number(reader, 8);
        tensor.rows = i == 1 ? size : tensor.rows;
    }
    take(reader, NULL, 4); /* its type */
    tensor.offset = take_number(reader, 8);
    return tensor;
}

/* Each reaches to the next, so no table of types is needed, and new ones do no harm. */
static bool measure_tensors(GArray *tensors, uint64_t end) {
    SORT_BY(struct gguf_tensor, offset, descending, tensors);
    FOR_EACH(struct gguf_tensor, tensor, tensors) {
        if (tensor->offset > end)
            return false;
        tensor->bytes = end - tensor->offset;
        end = tensor->offset;
    }
    return true;
}

static bool take_header(struct reader *reader, struct gguf *gguf, uint64_t file_bytes) {
    char magic[4] = "";
    take(reader, magic, sizeof magic);
    uint64_t version = take_number(reader, 4), tensor_count = take_number(reader, 8);
    uint64_t key_count = take_number(reader, 8);
    if (memcmp(magic, "GGUF", sizeof magic) != 0 || version < 2 || version > 3 ||
        MAX(tensor_count, key_count) > MAX_ENTRIES)
        return false;
    for (uint64_t i = 0; i < key_count && !reader->has_failed; i++)
        take_key(reader, gguf);
    g_autoptr(GArray) tensors = g_array_new(false, false, sizeof(struct gguf_tensor));
    for (uint64_t i = 0; i < tensor_count && !reader->has_failed; i++)
        g_array_append_vals(tensors, (struct gguf_tensor[]){take_tensor(reader)}, 1);
    uint64_t alignment = gguf_largest(gguf, "alignment") ?: DEFAULT_ALIGNMENT;
    bool is_whole =
        measure_tensors(tensors, bytes_less(file_bytes, roundup(reader->position, alignment)));
    g_array_append_vals(gguf->tensors, tensors->data, tensors->len);
    return is_whole && !reader->has_failed;
}

bool gguf_add(struct gguf *gguf, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    struct reader reader = {.file = fopen(path, "rbe")};
    if (!reader.file)
        return false;
    bool is_read = take_header(&reader, gguf, (uint64_t)status.st_size);
    (void)fclose(reader.file);
    return is_read;
}

struct gguf gguf_new(void) {
    return (struct gguf){
        NULL, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref),
        g_array_new(false, false, sizeof(struct gguf_tensor))};
}

void gguf_clear(struct gguf *gguf) {
    FOR_EACH(struct gguf_tensor, tensor, gguf->tensors)
        g_free(tensor->name);
    g_array_unref(gguf->tensors);
    g_free(gguf->architecture);
    g_hash_table_unref(gguf->numbers);
}

uint64_t gguf_number_at(const struct gguf *gguf, const char *key, unsigned layer) {
    const GArray *numbers = g_hash_table_lookup(gguf->numbers, key);
    return numbers && numbers->len
               ? g_array_index(numbers, uint64_t, MIN(layer, numbers->len - 1)) & G_MAXINT32
               : 0;
}

uint64_t gguf_largest(const struct gguf *gguf, const char *key) {
    const GArray *numbers = g_hash_table_lookup(gguf->numbers, key);
    uint64_t largest = 0;
    for (guint i = 0; numbers && i < numbers->len; i++)
        largest = MAX(largest, gguf_number_at(gguf, key, i));
    return largest;
}
