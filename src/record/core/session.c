#include "record/core/session.h"

#include "record/process/cancellation.h"
#include "record/process/clock.h"
#include "record/process/lock.h"
#include "record/process/notice.h"
#include "record/process/startup.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum state { UNSTARTED, RECORDING, STOPPED };
static _Atomic enum state state;
static struct trace_file file;
static uint32_t forks;
static struct encoder fields;
static uint64_t locked_at_us;
static _Atomic pid_t owner;
static const char *_Atomic stop_reason;

bool session_is_recording(void) { return state == RECORDING; }
bool session_has_stopped(void) { return state == STOPPED; }
bool session_has_begun(void) { return state != UNSTARTED && owner == getpid(); }

RARE_PATH void session_stop_because(int error, const char *reason) {
    WITHOUT_CANCELLATION;
    enum state expected = RECORDING;
    if (!atomic_compare_exchange_strong(&state, &expected, STOPPED))
        return;
    stop_reason = reason;
    trace_writer_was_emptied(&file.writer);
    if (lock_is_own())
        compaction_abandon(&file.compaction);
    /* What a destructor frees after the ending is no loss, nor what fills the trace once the ending
     * has called off its compaction. */
    if (file.writer.header->ending != ENDING_NONE || (error == EFBIG && errands_are_called_off()))
        return;
    file.writer.header->stop_errno = (uint32_t)error;
    if (error == ENOENT && lock_is_own())
        trace_writer_let_go(&file.writer);
    notice("stopped recording to %s: %s. The program goes on.", file.home, reason);
}

RARE_PATH void session_stop(int error) { session_stop_because(error, strerror(error)); }

static RARE_PATH void keep_up(void) {
    WITHOUT_CANCELLATION;
    struct trouble trouble = trace_file_keep_up(&file, locked_at_us);
    if (trouble.error)
        session_stop_because(trouble.error, trouble.reason);
    locked_at_us = clock_now_us();
}

static bool take_lock(void) {
    if (lock_take())
        return true;
    session_stop_because(ETIMEDOUT, "a thread was held up in the middle of a record");
    return false;
}

bool session_enter(void) {
    locked_at_us = clock_now_us();
    if (RARELY(state == RECORDING && trace_file_needs_upkeep(&file, locked_at_us)))
        keep_up();
    if (RARELY(state == STOPPED))
        lock_release();
    return lock_is_own();
}

bool session_lock(void) { return state != STOPPED && take_lock() && session_enter(); }

bool session_is_locked(void) { return lock_is_own(); }

uint64_t session_time_us(void) { return locked_at_us; }

void session_unlock(void) { lock_release(); }

bool session_start(void) {
    if (state != UNSTARTED)
        return false;
    FILE_WORK;
    int error = trace_file_create(&file);
    if (error) {
        stop_reason = strerror(error);
        notice("not recording: cannot write %s: %s. Set OOMTRACE_DIR to another folder.", file.home,
               stop_reason);
    }
    owner = getpid();
    state = error ? STOPPED : RECORDING;
    return !error;
}

struct encoder *session_fields(void) {
    fields.length = 0;
    return &fields;
}

static RARE_PATH int make_room(size_t needed) {
    WITHOUT_CANCELLATION;
    FILE_WORK;
    return trace_writer_make_room(&file.writer, needed);
}

static int ensure_room(size_t field_bytes) {
    size_t needed = trace_record_bound(field_bytes);
    return trace_writer_has_room(&file.writer, needed) ? 0 : make_room(needed);
}

void session_write(enum trace_type type) {
    if (state != RECORDING)
        return;
    int error = ensure_room(fields.length)
                    ?: trace_writer_append(&file.writer, (uint8_t)type, locked_at_us, &fields);
    if (error)
        session_stop(error);
}

void session_write_numbers(enum trace_type type, const uint64_t *numbers, size_t count) {
    if (state != RECORDING)
        return;
    int error = ensure_room(count * VARINT_MAX_BYTES)
                    ?: trace_writer_append_numbers(&file.writer, (uint8_t)type, locked_at_us,
                                                   numbers, count);
    if (error)
        session_stop(error);
}

uint64_t session_block_field(uint64_t address) {
    uint64_t field = difference_as_number(address, file.writer.block_address);
    file.writer.block_address = address;
    return field;
}

uint32_t session_definition_count(enum trace_type type) { return file.writer.definitions[type]; }

uint32_t session_generation(void) { return forks + file.compaction.renumberings; }

uint32_t session_forks(void) { return forks; }

const struct trace_file *session_file(void) { return &file; }

/* A signal handler may have interrupted this thread's own record, and must then leave it alone. */
static bool lock_unless_interrupted(void) { return !lock_is_own() && take_lock(); }

static void bring_up_to_date(void) {
    if (trace_writer_was_emptied(&file.writer))
        session_stop_because(EMPTIED.error, EMPTIED.reason);
    if (state == RECORDING)
        trace_file_catch_up(&file, true);
}

const char *session_why_unreadable(void) {
    bool is_locked = lock_unless_interrupted();
    if (is_locked)
        bring_up_to_date();
    int backlog_error = file.writer.backlog_error;
    if (!backlog_error && access(file.writer.path, F_OK) != 0)
        session_stop_because(ENOENT, "it has been removed");
    if (is_locked)
        lock_release();
    if (state == STOPPED)
        return stop_reason ?: "recording has stopped";
    return backlog_error ? strerror(backlog_error) : NULL;
}

struct trace_header session_note_ending(enum trace_ending ending, int exit_status, bool *was_bad) {
    bool is_locked = lock_unless_interrupted();
    if (is_locked) {
        bring_up_to_date();
        if (file.writer.backlog_error)
            session_stop(file.writer.backlog_error);
    }
    struct trace_header *header = file.writer.header;
    *was_bad = trace_ended_badly(header);
    header->ended_us = microseconds_since_startup();
    header->exit_status = (uint32_t)exit_status & 0xff;
    header->ending = ending;
    struct trace_header noted = *header;
    if (is_locked)
        lock_release();
    return noted;
}

/* Another thread may have been changing any of this at the fork, so it is dropped unread. */
void session_forget(void) {
    state = UNSTARTED;
    fields = (struct encoder){0};
    forks++;
}
