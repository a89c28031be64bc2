#include "cli/replay/replaced_file.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool can_replace(const char *path) {
    struct stat file, output;
    if (stat(path, &file) != 0)
        return true;
    bool is_stdout = fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == file.st_dev &&
                     output.st_ino == file.st_ino;
    return S_ISREG(file.st_mode) && !is_stdout;
}

static bool fill(int fd, const char *target, const char *text) {
    struct stat before;
    if (stat(target, &before) == 0) {
        /* Only root, or a member of the group, may. */
        G_GNUC_UNUSED int status = fchown(fd, (uid_t)-1, before.st_gid);
        fchmod(fd, before.st_mode & ACCESSPERMS);
    }
    FILE *file = fdopen(fd, "w");
    bool is_written = file && fputs(text, file) >= 0;
    return (file ? fclose(file) : close(fd)) == 0 && is_written;
}

/* Unlike g_file_set_contents it does not sync, which would hold up the job's own disk every few
 * seconds. The draft's name does not end in .prom, so node_exporter passes over it. */
bool replace_file(const char *path, const char *text) {
    g_autofree char *resolved = realpath(path, NULL);
    const char *target = resolved ?: path;
    g_autofree char *draft = g_strconcat(target, ".XXXXXX", NULL);
    sigset_t all, mask;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &mask); /* or Ctrl-C could leave the draft behind */
    int fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, DEFFILEMODE);
    bool is_replaced = fd >= 0 && fill(fd, target, text) && rename(draft, target) == 0;
    int reason = errno;
    if (fd >= 0 && !is_replaced)
        unlink(draft);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    errno = reason;
    return is_replaced;
}
