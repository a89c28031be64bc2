#include "record/core/intern.h"

#include "record/core/tables.h"

#include <errno.h>

struct definition {
    UT_hash_handle hh;
    uint32_t number;
    uint8_t fields[];
};

static struct definition *tables[RECORD_DEFINITION_END];
static uint32_t tables_generation;
static enum trace_type current_type;
static const struct encoder *current;

static void empty_table(enum trace_type type) {
    struct definition *next = tables[type];
    HASH_CLEAR(hh, tables[type]);
    for (struct definition *definition = next; definition; definition = next) {
        next = definition->hh.next;
        free(definition);
    }
}

struct encoder *intern_begin(enum trace_type type) {
    for (int old = 0; tables_generation != session_generation() && old < RECORD_DEFINITION_END;
         old++)
        if (old != RECORD_POOL) /* compaction keeps those, and their numbers */
            empty_table(old);
    tables_generation = session_generation();
    struct encoder *fields = session_fields();
    current_type = type;
    current = fields;
    return fields;
}

static struct definition *find_current(void) {
    struct definition *found = NULL;
    HASH_FIND(hh, tables[current_type], current->data, current->length, found);
    return found;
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

bool intern_is_known(void) { return find_current(); }

SIDE_PATH uint32_t intern_end(const uint8_t **kept) {
    if (current->failed)
        session_stop(ENOMEM);
    if (!session_is_recording())
        return 0;

    struct definition *found = find_current() ?: add_current();
    if (!found) {
        session_stop(ENOMEM);
        return 0;
    }
    if (kept)
        *kept = found->fields;
    return found->number;
}

static struct memo known_keys; /* each answer is a number */

uint32_t intern_recall(const struct memo_key *key) {
    memo_require(&known_keys, session_generation());
    const uint32_t *known = memo_find(&known_keys, key);
    return known ? *known : 0;
}

SIDE_PATH uint32_t intern_remember(const struct memo_key *key, uint32_t number) {
    uint32_t *known = number ? memo_add(&known_keys, key, sizeof *known, NULL) : NULL;
    if (known)
        *known = number;
    return number;
}

static SIDE_PATH uint32_t define_numbers(const struct memo_key *key) {
    encode_numbers(intern_begin((enum trace_type)key->words[0]), key->words + 1, key->count - 1);
    return intern_remember(key, intern_end(NULL));
}

uint32_t intern_numbers(const uint64_t *type_and_fields, size_t count) {
    struct memo_key key = memo_key_of(type_and_fields, count);
    return intern_recall(&key) ?: define_numbers(&key);
}

void intern_forget(void) { memset(tables, 0, sizeof tables); }
