#include "record/events/raised_errors.h"

#include "record/core/hook_guard.h"
#include "record/core/session.h"
#include "record/core/tables.h"
#include "record/events/driver_events.h"
#include "record/events/error_words.h"
#include "record/events/refusals.h"
#include "record/events/reporter.h"
#include "record/names/naming_records.h"
#include "record/process/startup.h"
#include "record/python/python_api.h"

#include <string.h>

/* How soon an error that does not speak of memory has to follow a refusal. */
enum { AT_ONCE_US = 10 * 1000 * 1000 };

/* The fingerprint of a failure that had no message: the error that follows may say anything. */
#define ANY_WORDS UINT64_MAX

static _Atomic uint64_t last_raised_us, last_raised_words;

static uint64_t fingerprint(const struct error_words *words) {
    unsigned hash = 0;
    HASH_VALUE(words->text, strlen(words->text), hash);
    return hash;
}

/* An exception is converted again each time that it passes through C++. */
static bool is_echo(const struct error_words *words) {
    return last_raised_words == fingerprint(words) &&
           trace_within_blame_window(last_raised_us, microseconds_since_startup());
}

static bool record_unseen_failure(const struct error_words *words, enum trace_error_source source) {
    if (words->meaning != MEANS_CUDA_MEMORY || sticky_error_was_seen() || is_echo(words))
        return false;
    record_unseen_refusal(words->text, source);
    return record_raised(TRACE_BLAME_WINDOW_US, words->disguise);
}

static bool record_failure(const struct error_words *words) {
    if (words->meaning == MEANS_CUDA_FAILED)
        return !sticky_error_was_seen() && record_raised(AT_ONCE_US, words->disguise);
    return record_raised(TRACE_BLAME_WINDOW_US, words->disguise) ||
           record_unseen_failure(words, ERROR_FROM_PYTORCH);
}

static void remember_raised(uint64_t words) {
    last_raised_words = words;
    last_raised_us = microseconds_since_startup();
}

void raised_errors_see(const char *message) {
    struct error_words words = error_words_in(message);
    if (words.meaning && !hook_guard_is_up() && session_has_begun() && record_failure(&words)) {
        remember_raised(fingerprint(&words));
        reporter_out_of_memory();
    }
}

/* The program may have waited any time for room. */
bool raised_errors_raise_own(void) {
    bool is_raised = !hook_guard_is_up() && session_has_begun() && refusals_own_is_open() &&
                     record_raised(INT64_MAX, "");
    if (is_raised)
        remember_raised(ANY_WORDS);
    return is_raised;
}

void raised_errors_give_up(void) {
    if (raised_errors_raise_own())
        reporter_out_of_memory();
}

void raised_errors_give_up_describing(void (*describe)(const void *context), const void *context) {
    if (!raised_errors_raise_own())
        return;
    record_naming_start();
    describe(context);
    record_naming_end("");
    reporter_failure();
}

/* A launcher passes on its worker's error with the traceback. A program that has caught one of
 * PyTorch's may pass it on, or say the same in CUDA's words. */
static bool is_second_hand(const char *message, const struct error_words *words) {
    bool retells = last_raised_us &&
                   (last_raised_words == fingerprint(words) || last_raised_words == ANY_WORDS ||
                    strncasecmp(words->text, "CUDA ", strlen("CUDA ")) == 0);
    return strstr(message, "Traceback (most recent call last)") ||
           (words->meaning == MEANS_CUDA_MEMORY && retells);
}

/* Those of the exception that has ended the program and of the ones behind it. */
static void see_last_messages(const char *const *messages, size_t count) {
    struct error_words telling = {0};
    for (size_t i = 0; i < count; i++) {
        struct error_words words = error_words_in(messages[i]);
        if (is_second_hand(messages[i], &words))
            return;
        if (words.meaning > telling.meaning)
            telling = words;
    }
    if (record_unseen_failure(&telling, ERROR_FROM_UNCAUGHT))
        reporter_failure();
}

/* Lets go of the exception, and returns the one that it was raised from, or NULL. */
static object *step_to_cause(object *exception) {
    object *cause = py.attribute(exception, "__cause__");
    py.release(exception);
    object *none = py.build("");
    py.release(none);
    if (cause != none)
        return cause;
    py.release(cause);
    return NULL;
}

/* The interpreter has printed it by now, and keeps it in sys.last_value. At a prompt or in a
 * notebook, which set sys.ps1, that may be from long ago. */
void raised_errors_see_uncaught(void) {
    enum { LONGEST_CHAIN = 8 };
    bool may_lack_refusal = session_has_begun() && !refusals_any_recent(TRACE_BLAME_WINDOW_US);
    bool is_wanted = may_lack_refusal && !py.system_object("ps1");
    object *last = is_wanted ? py.system_object("last_value") : NULL;
    object *exception = last ? py.build("O", last) : NULL, *strings[LONGEST_CHAIN];
    const char *messages[LONGEST_CHAIN];
    size_t count = 0;
    for (; exception && count < LONGEST_CHAIN; exception = step_to_cause(exception)) {
        strings[count] = py.to_string(exception);
        messages[count] = (strings[count] ? py.as_utf8(strings[count]) : NULL) ?: "";
        py.clear_error();
        count++;
    }
    py.release(exception);
    py.clear_error();
    see_last_messages(messages, count);
    while (count)
        py.release(strings[--count]);
}

void raised_errors_forget(void) { last_raised_us = last_raised_words = 0; }
