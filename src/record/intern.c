#include "record/intern.h"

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

static bool is_current(const struct definition *known) {
    return known && known->hh.keylen == current->length &&
           memcmp(known->fields, current->data, current->length) == 0;
}

uint32_t intern_end(struct guess *guess) {
    if (current->failed)
        session_stop(ENOMEM);
    if (!session_is_recording())
        return 0;
    if (guess && guess->generation == tables_generation && is_current(guess->definition))
        return guess->definition->number;

    struct definition *found = NULL;
    HASH_FIND(hh, tables[current_type], current->data, current->length, found);
    if (!found)
        found = add_current();
    if (!found) {
        session_stop(ENOMEM);
        return 0;
    }
    if (guess)
        *guess = (struct guess){found, tables_generation};
    return found->number;
}

void intern_forget(void) { memset(tables, 0, sizeof tables); }
