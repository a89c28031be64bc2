#include "record/names/naming_records.h"

#include "record/core/facts.h"
#include "record/core/hook_guard.h"
#include "record/core/session.h"
#include "secrets/secrets.h"

#include <string.h>

enum { MAX_NAME_TEXT = 512, MAX_FACT_TEXT = 200, SHARE_OF_TRACE = 32 };

static uint64_t room; /* the session's lock covers it */

static _Atomic bool is_open;

__thread struct preface naming_preface;
__thread uint64_t block_in_hand;

bool naming_is_open(void) { return is_open; }

static void write_start(void) {
    HOOK_GUARD;
    if (!session_lock())
        return;
    room = session_file()->writer.room / SHARE_OF_TRACE;
    session_fields();
    session_write(RECORD_NAMING_START);
    session_unlock();
}

void record_naming_start(void) {
    struct preface preface = naming_preface;
    naming_preface = (struct preface){0};
    is_open = true;
    write_start();
    if (preface.write)
        preface.write(preface.context);
}

static bool write_if_room(enum trace_type type, const struct encoder *fields) {
    if (fields->length > room)
        return false;
    room -= fields->length;
    session_write(type);
    return true;
}

bool record_name(const struct tensor_naming *name) {
    uint64_t address = name->address ?: block_in_hand;
    block_in_hand = 0;
    if (!address)
        return true;
    HOOK_GUARD;
    if (!session_lock())
        return false;
    struct encoder *fields = session_fields();
    encode_numbers(fields, NUMBERS(address, name->flags, name->rank));
    encode_numbers(fields, name->sizes, name->rank);
    for (int i = 0; i < NAME_TEXT_COUNT; i++) {
        char masked[MAX_NAME_TEXT + 1];
        mask_code(name->texts[i], strlen(name->texts[i]), masked, sizeof masked);
        encode_string(fields, masked);
    }
    bool fits = write_if_room(RECORD_NAME, fields);
    session_unlock();
    return fits;
}

bool record_program_fact(const char *const *texts, size_t count) {
    HOOK_GUARD;
    if (!session_lock())
        return false;
    struct encoder *fields = session_fields();
    encode_number(fields, count / 2);
    for (size_t i = 0; i < count; i++) {
        char masked[MAX_FACT_TEXT + 1];
        mask_code(texts[i], strlen(texts[i]), masked, sizeof masked);
        encode_string(fields, masked);
    }
    bool fits = write_if_room(RECORD_PROGRAM_FACT, fields);
    session_unlock();
    return fits;
}

bool record_naming_numbers(enum trace_type type, const uint64_t *numbers, size_t count) {
    HOOK_GUARD;
    if (!session_lock())
        return false;
    struct encoder *fields = session_fields();
    encode_numbers(fields, numbers, count);
    bool fits = write_if_room(type, fields);
    session_unlock();
    return fits;
}

void record_masked_fact(const char *name, const char *code) {
    char masked[MAX_NAME_TEXT + 1];
    mask_code(code, strlen(code), masked, sizeof masked);
    record_fact(name, masked);
}

void record_naming_end(const char *shortfall) {
    is_open = false;
    HOOK_GUARD;
    if (!session_lock())
        return;
    encode_string(session_fields(), shortfall);
    session_write(RECORD_NAMING_END);
    session_unlock();
}
