#include "record/intern.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

struct definition {
    const uint8_t *fields;
    size_t length;
    uint32_t number;
    uint8_t copy[];
};

static void *tables[RECORD_DEFINITION_END]; /* search trees of definitions */
static uint32_t tables_generation;
static enum trace_type current_type;
static const struct encoder *current;

static void empty_tables(void) {
    for (int type = 0; type < RECORD_DEFINITION_END; type++) {
        tdestroy(tables[type], free);
        tables[type] = NULL;
    }
}

static int compare(const void *one, const void *other) {
    const struct definition *a = one, *b = other;
    if (a->length != b->length)
        return a->length < b->length ? -1 : 1;
    return memcmp(a->fields, b->fields, a->length);
}

static struct definition *find_current(void) {
    struct definition wanted = {.fields = current->data, .length = current->length};
    struct definition **node = tfind(&wanted, &tables[current_type], compare);
    return node ? *node : NULL;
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
    added->fields = memcpy(added->copy, current->data, current->length);
    added->length = current->length;
    if (!tsearch(added, &tables[current_type], compare)) {
        free(added);
        return NULL;
    }
    session_write(current_type);
    added->number = session_definition_count(current_type);
    return added;
}

static bool is_current(const struct definition *known) {
    return known && known->length == current->length &&
           memcmp(known->fields, current->data, current->length) == 0;
}

uint32_t intern_end(struct guess *guess) {
    if (current->failed)
        session_stop(ENOMEM);
    if (!session_is_recording())
        return 0;
    if (guess && guess->generation == tables_generation && is_current(guess->definition))
        return guess->definition->number;

    struct definition *found = find_current() ?: add_current();
    if (!found) {
        session_stop(ENOMEM);
        return 0;
    }
    if (guess)
        *guess = (struct guess){found, tables_generation};
    return found->number;
}

void intern_forget(void) { memset(tables, 0, sizeof tables); }
