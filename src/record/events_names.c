/* Records of one naming: its start, a name for each storage, and its end. */
#include "record/events.h"
#include "record/session.h"

#include <string.h>

enum { MAX_NAME_TEXT = 512, SHARE_OF_TRACE = 32 };

static uint64_t room; /* the session's lock covers it */

void record_naming_start(void) {
    SHIELDED;
    session_lock();
    room = session_file()->writer.max_size / SHARE_OF_TRACE;
    session_fields();
    session_write(RECORD_NAMING_START);
    session_unlock();
}

bool record_name(const struct tensor_naming *name) {
    SHIELDED;
    session_lock();
    struct encoder *fields = session_fields();
    encode_number(fields, name->address);
    encode_number(fields, name->flags);
    encode_number(fields, name->rank);
    for (size_t i = 0; i < name->rank; i++)
        encode_number(fields, name->sizes[i]);
    for (int i = 0; i < NAME_TEXT_COUNT; i++)
        encode_bytes(fields, name->texts[i], strnlen(name->texts[i], MAX_NAME_TEXT));
    bool fits = fields->length <= room;
    if (fits) {
        room -= fields->length;
        session_write(RECORD_NAME);
    }
    session_unlock();
    return fits;
}

void record_naming_end(const char *shortfall) {
    SHIELDED;
    session_lock();
    encode_string(session_fields(), shortfall);
    session_write(RECORD_NAMING_END);
    session_unlock();
}
