#include "record/intern.h"

#include "record/memo.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct definition {
    UT_hash_handle hh;
    uint32_t number;
    uint8_t fields[];
};

static struct definition *tables[RECORD_DEFINITION_END];
static uint32_t tables_generation;
static enum trace_type current_type;
static const struct encoder *current;

static void empty_tables(void) {
    for (int type = 0; type < RECORD_DEFINITION_END; type++) {
        struct definition *next = tables[type];
        HASH_CLEAR(hh, tables[type]);
        while (next) {
            struct definition *old = next;
            next = old->hh.next;
            free(old);
        }
    }
}

struct encoder *intern_begin(enum trace_type type) {
    if (tables_generation != session_generation())
        empty_tables();
    tables_generation = session_generation();
    struct encoder *fields = session_fields();
    current_type = type;
    current = fields;
    return fields;
}

static struct definition *add_current(void) {
    struct definition *added = malloc(sizeof *added + current->length);
    if (!added)
        return NULL;
    memcpy(added->fields, current->data, current->length);
    HASH_ADD(hh, tables[current_type], fields, current->length, added);
    if (!added->hh.tbl) {
        free(added);
        return NULL;
    }
    session_write(current_type);
    added->number = session_definition_count(current_type);
    return added;
}

uint32_t intern_end(const uint8_t **kept) {
    if (current->failed)
        session_stop(ENOMEM);
    if (!session_is_recording())
        return 0;

    struct definition *found = NULL;
    HASH_FIND(hh, tables[current_type], current->data, current->length, found);
    if (!found)
        found = add_current();
    if (!found) {
        session_stop(ENOMEM);
        return 0;
    }
    if (kept)
        *kept = found->fields;
    return found->number;
}

struct known_words {
    struct memo_entry entry;
    uint32_t number;
    uint16_t type, count;
    uint64_t words[];
};

static struct memo known_words;

static bool are_equal(const uint64_t *left, const uint64_t *right, size_t count) {
    uint64_t difference = 0;
    for (size_t i = 0; i < count; i++)
        difference |= left[i] ^ right[i];
    return difference == 0;
}

uint32_t intern_words(enum trace_type type, const uint64_t *words, size_t count,
                      words_encoder *encode) {
    uint64_t hash = type;
    for (size_t i = 0; i < count; i++)
        hash = memo_hash(hash, words[i]);
    memo_require(&known_words, session_generation());
    struct known_words *known = NULL;
    while ((known = memo_next(&known_words, hash, known)))
        if (known->type == type && known->count == count && are_equal(known->words, words, count))
            return known->number;

    encode(intern_begin(type), words, count);
    uint32_t number = intern_end(NULL);
    if (!number)
        return 0;
    known = memo_add(&known_words, hash, sizeof *known + count * sizeof *words);
    known->number = number;
    known->type = (uint16_t)type;
    known->count = (uint16_t)count;
    memcpy(known->words, words, count * sizeof *words);
    return known->number;
}

static void encode_each(struct encoder *fields, const uint64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++)
        encode_number(fields, numbers[i]);
}

uint32_t intern_numbers(enum trace_type type, const uint64_t *numbers, size_t count) {
    return intern_words(type, numbers, count, encode_each);
}

void intern_forget(void) { memset(tables, 0, sizeof tables); }
