/* A run is named after its first traced process, which each descendant finds through /proc.
 * Handing the name down in a variable would change the environment of every program. */
#include "record/core/run_folder.h"

#include "record/process/notice.h"
#include "record/process/startup.h"
#include "system/process_stat.h"
#include "system/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* The caller frees the line. */
static char *first_line_with(const char *path, const char *text) {
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    char *line = NULL;
    size_t capacity = 0;
    bool found = false;
    while (!found && getline(&line, &capacity, file) > 0)
        found = strstr(line, text);
    (void)fclose(file);
    if (found)
        return line;
    free(line);
    return NULL;
}

static bool is_traced(pid_t pid) {
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/maps", pid);
    char *line = first_line_with(path, "/liboomtrace");
    bool traced = line;
    free(line);
    return traced;
}

static bool is_notebook_kernel(pid_t pid) {
    char command[1024];
    size_t length = process_file_read(pid, "cmdline", command, sizeof command);
    return memmem(command, length, "ipykernel", strlen("ipykernel"));
}

static pid_t first_traced_ancestor(struct process_stat *stat) {
    pid_t pid = getpid();
    struct process_stat parent;
    if (!process_stat_read(pid, stat))
        return pid;
    while (!is_notebook_kernel(pid) && is_traced(stat->parent) &&
           process_stat_read(stat->parent, &parent)) {
        bool is_shell_job = parent.session == stat->session && parent.group != stat->group;
        if (is_shell_job)
            break;
        pid = stat->parent;
        *stat = parent;
    }
    return pid;
}

static time_t start_time(const struct process_stat *stat) {
    char *line = first_line_with("/proc/stat", "btime ");
    if (!line)
        return (time_t)(startup()->realtime_ns / 1000000000);
    time_t boot = strtoll(line + strlen("btime "), NULL, 10);
    free(line);
    return boot + (time_t)stat->start_ticks / sysconf(_SC_CLK_TCK);
}

/* Returns whether the name is one that oomtrace made up. */
static bool name_run(char name[NAME_MAX], pid_t first, const struct process_stat *stat) {
    const char *given = setting("OOMTRACE_RUN"), *launch = setting(LAUNCH_VARIABLE);
    if (given && !settings_run_name_is_valid(given))
        notice("ignoring OOMTRACE_RUN=%s: a run's name has under %d bytes, no slash and no "
               "leading dot",
               given, NAME_MAX);
    if (settings_given_run_name(name))
        return false;
    if (launch && settings_run_name_is_valid(launch) && !is_notebook_kernel(first))
        (void)snprintf(name, NAME_MAX, "%s", launch);
    else
        settings_dated_run_name(name, start_time(stat), first);
    return true;
}

static void find_launch_directory(char directory[PATH_MAX], pid_t first) {
    char link[64];
    (void)snprintf(link, sizeof link, "/proc/%d/cwd", first);
    if (first == getpid() || !realpath(link, directory))
        memcpy(directory, startup()->directory, PATH_MAX);
}

static void leave_note(const char *folder, const char *name, const char *text) {
    int directory = open(folder, O_PATH | O_CLOEXEC);
    if (directory < 0)
        return;
    int fd = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd >= 0) {
        struct rlimit limit; /* writing past it would raise SIGXFSZ */
        if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= strlen(text))
            dprintf(fd, "%s", text);
        close(fd);
    }
    close(directory);
}

/* Folders above the folder of runs may come to hold the user's files, so git still sees those. */
static int make_folders(char *path, size_t runs_length) {
    for (char *end = path + 1;; end++) {
        char separator = *end;
        if (separator != '/' && separator != '\0')
            continue;
        *end = '\0';
        int error = mkdir(path, 0777) == 0 ? 0 : errno;
        if (!error && end >= path + runs_length)
            leave_note(path, ".gitignore", "*\n");
        else if (access(path, F_OK) == 0)
            error = 0;
        *end = separator;
        if (error || !separator)
            return error;
    }
}

int run_folder_make(char path[PATH_MAX]) {
    struct process_stat stat = {0};
    pid_t first = first_traced_ancestor(&stat);
    static char name[NAME_MAX], launch[PATH_MAX], runs[PATH_MAX];
    bool is_unnamed = name_run(name, first, &stat);
    find_launch_directory(launch, first);
    const char *problem = settings_runs_folder_problem();
    if (problem)
        notice("ignoring OOMTRACE_DIR=%s: %s", setting("OOMTRACE_DIR"), problem);
    bool fits = settings_runs_folder(runs, launch);
    if (snprintf(path, PATH_MAX, "%s/%s", runs, name) >= PATH_MAX || !fits)
        return ENAMETOOLONG;
    int error = make_folders(path, strlen(runs));
    char identity[PROCESS_IDENTITY_SIZE] = "", note[NAME_MAX + sizeof identity + 1];
    process_identity(first, identity);
    (void)snprintf(note, sizeof note, "%s\n%s", name, identity);
    if (!error && (is_unnamed || !setting(DRY_RUN_VARIABLE)))
        leave_note(path, is_unnamed ? UNNAMED_MARKER : NAMED_MARKER, note);
    return error;
}
