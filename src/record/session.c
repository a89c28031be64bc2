#include "record/session.h"

#include "record/clock.h"
#include "record/notice.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum state { UNSTARTED, RECORDING, STOPPED };
static _Atomic enum state state;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct trace_file file;
static uint32_t forks;
static struct encoder fields;
static uint64_t locked_at_us;

__thread volatile int shields;

bool session_is_recording(void) { return state == RECORDING; }
bool session_has_stopped(void) { return state == STOPPED; }

static RARE_PATH void stop(int error, const char *reason) {
    if (atomic_exchange(&state, STOPPED) != RECORDING)
        return;
    /* What a destructor frees after the ending is no loss. */
    if (file.writer.header->ending != ENDING_NONE)
        return;
    file.writer.header->stop_errno = (uint32_t)error;
    notice("stopped recording to %s: %s. The program goes on.", file.home, reason);
}

RARE_PATH void session_stop(int error) {
    if (state == RECORDING)
        stop(error, strerror(error));
}

/* An event holds the lock for far less time than a wake-up takes, so a waiter first spins for a few
 * µs. If other events keep the lock busy it naps, which unlike blocking costs their threads
 * nothing. */
static SIDE_PATH void wait_for_lock(void) {
    enum { PAUSES = 128, NAPS = 16, NAP_NS = 20 * 1000 };
    for (int naps = 0; naps < NAPS; naps++) {
        for (int i = 0; i < PAUSES; i++)
            __builtin_ia32_pause();
        if (pthread_mutex_trylock(&lock) == 0)
            return;
        nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    }
    pthread_mutex_lock(&lock);
}

static RARE_PATH void keep_up(void) {
    const char *trouble = trace_file_keep_up(&file);
    if (trouble)
        stop(EFBIG, trouble);
    locked_at_us = clock_now_us();
}

void session_lock(void) {
    if (pthread_mutex_trylock(&lock) != 0)
        wait_for_lock();
    locked_at_us = clock_now_us();
    if (state == RECORDING && trace_file_needs_upkeep(&file, locked_at_us))
        keep_up();
}

uint64_t session_time_us(void) { return locked_at_us; }

void session_unlock(void) { pthread_mutex_unlock(&lock); }

bool session_start(void) {
    if (state != UNSTARTED)
        return false;
    int error = trace_file_create(&file);
    if (error)
        notice("not recording: cannot write %s: %s. Set OOMTRACE_DIR to another folder.", file.home,
               strerror(error));
    state = error ? STOPPED : RECORDING;
    return !error;
}

struct encoder *session_fields(void) {
    fields.length = 0;
    return &fields;
}

void session_write(enum trace_type type) {
    if (state != RECORDING)
        return;
    int error = trace_writer_append(&file.writer, (uint8_t)type, locked_at_us, &fields);
    if (error)
        session_stop(error);
}

void session_write_numbers(enum trace_type type, const uint64_t *numbers, size_t count) {
    if (state != RECORDING)
        return;
    int error =
        trace_writer_append_numbers(&file.writer, (uint8_t)type, locked_at_us, numbers, count);
    if (error)
        session_stop(error);
}

uint64_t session_block_field(uint64_t address) {
    uint64_t field = difference_as_number(address, file.writer.block_address);
    file.writer.block_address = address;
    return field;
}

uint32_t session_definition_count(enum trace_type type) { return file.writer.definitions[type]; }

uint32_t session_generation(void) { return forks + file.compactions; }

struct trace_header *session_header(void) {
    struct trace_header *header = state == UNSTARTED ? NULL : file.writer.header;
    return header && header->pid == (uint32_t)getpid() ? header : NULL;
}

const struct trace_file *session_file(void) { return &file; }

bool session_file_exists(void) {
    if (state == RECORDING && access(file.writer.path, F_OK) != 0) {
        state = STOPPED;
        notice("stopped recording: %s has been removed, so there is no report.", file.writer.path);
    }
    return state == RECORDING;
}

/* Another thread may have been changing any of this at the fork, so it is dropped unread. */
void session_forget(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (state == RECORDING)
        state = UNSTARTED;
    file.writer.header = NULL;
    fields = (struct encoder){0};
    forks++;
}
