#include "record/session.h"

#include "record/notice.h"
#include "record/run_folder.h"
#include "record/startup.h"
#include "trace/writer.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

static _Atomic enum { UNSTARTED, RECORDING, STOPPED } state;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct trace_writer writer;
static struct encoder fields;

struct shield shield_raise(void) {
    struct shield shield = {.saved_errno = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &shield.cancel_state);
    return shield;
}

void shield_lower(const struct shield *shield) {
    pthread_setcancelstate(shield->cancel_state, NULL);
    errno = shield->saved_errno;
}

bool session_is_recording(void) { return state == RECORDING; }
bool session_has_stopped(void) { return state == STOPPED; }
void session_lock(void) { pthread_mutex_lock(&lock); }
void session_unlock(void) { pthread_mutex_unlock(&lock); }

/* A pid comes again after exec, and in each container that shares a named run. */
static int create_trace(const char *folder) {
    struct utsname system;
    uname(&system);
    struct trace_header start = {.pid = (uint32_t)getpid(),
                                 .start_realtime_ns = startup()->realtime_ns,
                                 .start_monotonic_ns = startup()->monotonic_ns};
    char repeat[16] = "";
    for (unsigned attempt = 2;; attempt++) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s/%s-%u%s" TRACE_SUFFIX, folder, system.nodename,
                     start.pid, repeat) >= (int)sizeof path)
            return ENAMETOOLONG;
        int error = trace_writer_create(&writer, path, &start);
        if (error != EEXIST)
            return error;
        (void)snprintf(repeat, sizeof repeat, "-%u", attempt);
    }
}

bool session_start(void) {
    if (state != UNSTARTED)
        return false;
    static char folder[PATH_MAX];
    int error = run_folder_make(folder);
    if (!error)
        error = create_trace(folder);
    if (error)
        notice("not recording: cannot write in %s: %s. Set OOMTRACE_DIR to another folder.", folder,
               strerror(error));
    state = error ? STOPPED : RECORDING;
    return !error;
}

void session_stop(int error) {
    if (state != RECORDING)
        return;
    state = STOPPED;
    writer.header->stop_errno = (uint32_t)error;
    notice("stopped recording to %s: %s. The program goes on.", writer.path, strerror(error));
}

struct encoder *session_fields(void) {
    fields.length = 0;
    return &fields;
}

void session_write(enum trace_type type) {
    if (state != RECORDING)
        return;
    int error = trace_writer_append(&writer, (uint8_t)type, microseconds_since_startup(), &fields);
    if (error)
        session_stop(error);
}

struct trace_header *session_header(void) {
    bool ours = state != UNSTARTED && writer.header && writer.header->pid == (uint32_t)getpid();
    return ours ? writer.header : NULL;
}

const char *session_path(void) { return writer.path; }

/* Another thread may have been changing any of this at the fork, so it is dropped unread. */
void session_forget(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (state == RECORDING)
        state = UNSTARTED;
    writer.header = NULL;
    fields = (struct encoder){0};
}
