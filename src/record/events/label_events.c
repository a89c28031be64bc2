#include "record/events/label_events.h"

#include "record/core/hook_guard.h"
#include "record/core/labels.h"
#include "record/core/session.h"

void record_label(uint64_t address, const char *text) {
    if (hook_guard_is_up())
        return;
    HOOK_GUARD;
    if (!session_lock())
        return;
    struct encoder *fields = session_fields();
    encode_number(fields, address);
    encode_label(fields, text);
    session_write(RECORD_LABEL);
    session_unlock();
}
