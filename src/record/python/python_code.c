#include "record/python/python_code.h"

#include "record/core/intern.h"

#include <string.h>

struct text {
    const void *data;
    uint32_t bytes, width;
};

enum { FILE_NAME, FUNCTION_NAME, LINE_TABLE, TEXT_COUNT };

struct content {
    struct text texts[TEXT_COUNT];
    unsigned first_line;
};

struct known_code {
    uint32_t number;
    struct content content; /* points into the definition */
};

static struct memo known_codes;

static const char *after_length_and_hash(const struct python_layout *layout, const char *object) {
    return object + layout->object_header + 2 * sizeof(size_t);
}

static inline struct text read_string(const struct python_layout *layout, const char *string) {
    unsigned state = (unsigned)int_at(after_length_and_hash(layout, string), 0);
    state >>= layout->string_kind_shift;
    unsigned width = state & 7;
    bool compact = state & 8, ascii = state & 16;
    const char *data = !compact ? pointer_at(string, layout->unicode_data)
                       : ascii  ? string + layout->ascii_data
                                : string + layout->unicode_data;
    return (struct text){data, (uint32_t)length_of(layout, string) * width, width};
}

static struct content read_content(const struct python *python, const char *code) {
    const struct python_layout *layout = python->layout;
    const char *lines = pointer_at(code, layout->code_lines);
    size_t line_bytes = type_of(layout, lines) == python->bytes_type ? length_of(layout, lines) : 0;
    return (struct content){{read_string(layout, pointer_at(code, layout->code_file)),
                             read_string(layout, pointer_at(code, layout->code_name)),
                             {after_length_and_hash(layout, lines), (uint32_t)line_bytes, 1}},
                            (unsigned)int_at(code, layout->code_first_line)};
}

static bool is_same(const struct content *left, const struct content *right) {
    for (int i = 0; i < TEXT_COUNT; i++) {
        const struct text *a = &left->texts[i], *b = &right->texts[i];
        if (a->bytes != b->bytes || a->width != b->width ||
            (a->bytes && memcmp(a->data, b->data, a->bytes) != 0))
            return false;
    }
    return left->first_line == right->first_line;
}

/* Also points `content` at the recorder's own copy. */
static uint32_t define(const struct python_layout *layout, struct content *content) {
    struct encoder *fields = intern_begin(RECORD_PYTHON_CODE);
    size_t ends[TEXT_COUNT];
    for (int i = 0; i < TEXT_COUNT; i++) {
        if (i == LINE_TABLE)
            encode_number(fields, content->first_line);
        encode_number(fields, i == LINE_TABLE ? layout->line_table : content->texts[i].width);
        encode_bytes(fields, content->texts[i].data, content->texts[i].bytes);
        ends[i] = fields->length;
    }
    const uint8_t *kept = NULL;
    uint32_t number = intern_end(&kept);
    for (int i = 0; number && i < TEXT_COUNT; i++)
        content->texts[i].data = kept + ends[i] - content->texts[i].bytes;
    return number;
}

uint32_t python_code_intern(const struct python *python, const char *code) {
    memo_require(&known_codes, session_generation());
    uint64_t address = (uintptr_t)code;
    struct memo_key key = memo_key_of(&address, 1);
    struct known_code *known = memo_find(&known_codes, &key);
    struct content content = read_content(python, code);
    if (known && is_same(&known->content, &content))
        return known->number;

    uint32_t number = define(python->layout, &content);
    if (!number)
        return 0;
    known = known ?: memo_add(&known_codes, &key, sizeof *known, NULL);
    if (known)
        *known = (struct known_code){number, content};
    return number;
}
