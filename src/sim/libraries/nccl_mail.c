#include "sim/libraries/nccl_mail.h"

#include "sim/notes.h"
#include "sim/pages.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* In microseconds. The longest wait is PyTorch's own limit, which its watchdog cannot apply here.
 */
enum { FIRST_PAUSE = 50, LONGEST_PAUSE = 4000, LONGEST_WAIT = 10 * 60 * 1000 * 1000 };

struct path {
    char text[PATH_MAX];
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct mailbox *mailboxes;
static __thread char error_text[128];

const char *mail_error(void) { return error_text; }

static enum nccl_result system_error(void) {
    (void)snprintf(error_text, sizeof error_text, "The simulated NCCL cannot use its files: %m.");
    note_unsupported("%s", error_text);
    return NCCL_SYSTEM_ERROR;
}

static struct path path_of(const struct mailbox *mailbox, int rank, const char *name) {
    struct path path;
    (void)snprintf(path.text, sizeof path.text, "%s.nccl-%016" PRIx64 "-%d-%s",
                   getenv("SIMGPU_STATE") ?: "/dev/shm/simgpu", mailbox->communicator, rank, name);
    return path;
}

static struct path message_path(const struct mailbox *mailbox, enum lane lane, int from, int to,
                                uint64_t number) {
    char name[64];
    (void)snprintf(name, sizeof name, "%d-%d-%" PRIu64, to, lane, number);
    return path_of(mailbox, from, name);
}

/* A file gets its name only once it is complete. */
static struct path draft_path(const struct mailbox *mailbox) {
    char name[32];
    (void)snprintf(name, sizeof name, "draft-%d", gettid());
    return path_of(mailbox, mailbox->rank, name);
}

static int create(const struct path *path) {
    return open(path->text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

/* A forked child, such as a DataLoader's worker, would keep a dead rank's lock. */
static void drop_locks_in_child(void) {
    for (struct mailbox *mailbox = mailboxes; mailbox; mailbox = mailbox->next)
        mailbox_close(mailbox);
}

enum nccl_result mailbox_open(struct mailbox *mailbox, uint64_t communicator, int rank,
                              int rank_count) {
    *mailbox =
        (struct mailbox){.communicator = communicator, .rank = rank, .rank_count = rank_count};
    struct path draft = draft_path(mailbox), presence = path_of(mailbox, rank, "present");
    mailbox->presence = create(&draft);
    if (mailbox->presence < 0 || flock(mailbox->presence, LOCK_EX) != 0 ||
        rename(draft.text, presence.text) != 0)
        return system_error();
    mailbox->counts = calloc((size_t)rank_count, sizeof *mailbox->counts);
    pthread_mutex_lock(&mutex);
    if (!mailboxes)
        pthread_atfork(NULL, NULL, drop_locks_in_child);
    mailbox->next = mailboxes;
    mailboxes = mailbox;
    pthread_mutex_unlock(&mutex);
    return NCCL_SUCCESS;
}

void mailbox_close(struct mailbox *mailbox) {
    if (!atomic_exchange(&mailbox->is_closed, true))
        close(mailbox->presence);
}

enum nccl_result mail_send(struct mailbox *mailbox, enum lane lane, int peer, const void *contents,
                           size_t bytes) {
    struct path draft = draft_path(mailbox);
    struct path path =
        message_path(mailbox, lane, mailbox->rank, peer, mailbox->counts[peer][lane].sent++);
    int fd = create(&draft);
    if (fd < 0)
        return system_error();
    bool is_written = pages_are_clear(contents, bytes)
                          ? ftruncate(fd, (off_t)bytes) == 0
                          : write(fd, contents, bytes) == (ssize_t)bytes;
    close(fd);
    return is_written && rename(draft.text, path.text) == 0 ? NCCL_SUCCESS : system_error();
}

/* A rank with no file has yet to join. */
static bool has_gone(const struct mailbox *mailbox, int peer) {
    struct path presence = path_of(mailbox, peer, "present");
    int fd = open(presence.text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_unlocked = flock(fd, LOCK_SH | LOCK_NB) == 0;
    close(fd);
    return is_unlocked;
}

static enum nccl_result wait_for(const struct mailbox *mailbox, int peer, const struct path *path) {
    unsigned pause = FIRST_PAUSE;
    for (unsigned waited = 0; access(path->text, F_OK) != 0; waited += pause) {
        /* The peer may have sent it just before it went. */
        if (mailbox->is_closed || (has_gone(mailbox, peer) && access(path->text, F_OK) != 0)) {
            (void)snprintf(error_text, sizeof error_text, "Rank %d has ended, or left the group.",
                           mailbox->is_closed ? mailbox->rank : peer);
            return NCCL_REMOTE_ERROR;
        }
        if (waited > LONGEST_WAIT) {
            note_unsupported(
                "Rank %d waited ten minutes for rank %d. The simulated NCCL completes each call "
                "before it returns, so ranks must make their calls in the same order.",
                mailbox->rank, peer);
            return NCCL_INVALID_USAGE;
        }
        pause = MIN(2 * pause, LONGEST_PAUSE);
        usleep(pause);
    }
    return NCCL_SUCCESS;
}

static enum nccl_result read_message(int fd, void *contents, size_t bytes) {
    struct stat file;
    if (fstat(fd, &file) != 0)
        return system_error();
    if (file.st_size != (off_t)bytes) {
        note_unsupported("The ranks made NCCL calls that do not match, of %zu and %jd bytes. A "
                         "value that the simulated GPU made up may have sent them different ways.",
                         bytes, (intmax_t)file.st_size);
        return NCCL_INVALID_USAGE;
    }
    return read(fd, contents, bytes) == file.st_size ? NCCL_SUCCESS : system_error();
}

enum nccl_result mail_receive(struct mailbox *mailbox, enum lane lane, int peer, void *contents,
                              size_t bytes) {
    struct path path =
        message_path(mailbox, lane, peer, mailbox->rank, mailbox->counts[peer][lane].received++);
    enum nccl_result result = wait_for(mailbox, peer, &path);
    if (result)
        return result;
    int fd = open(path.text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return system_error();
    result = read_message(fd, contents, bytes);
    close(fd);
    unlink(path.text);
    return result;
}
