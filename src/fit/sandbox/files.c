#include "fit/sandbox/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum { SMALL_FILE = 16 << 20 };

static void append(struct paths *paths, char *path) {
    paths->items = g_renew(char *, paths->items, paths->count + 1);
    paths->items[paths->count++] = path;
}

void paths_add(struct paths *paths, const char *path) {
    FOR_EACH_PATH(known, paths)
        if (strcmp(known, path) == 0)
            return;
    append(paths, g_strdup(path));
}

void paths_clear(struct paths *paths) {
    FOR_EACH_PATH(path, paths)
        g_free(path);
    g_free(paths->items);
    *paths = (struct paths){0};
}

char *path_join(const char *folder, const char *rest) {
    rest += strspn(rest, "/");
    bool needs_slash = *rest && !g_str_has_suffix(folder, "/");
    return g_strconcat(folder, needs_slash ? "/" : "", rest, NULL);
}

const char *path_within(const char *path, const char *folder) {
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    if (strncmp(path, folder, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    return path + length + (path[length] == '/');
}

char *path_resolve(const char *path) {
    char *whole = realpath(path, NULL);
    if (whole)
        return whole;
    g_autofree char *parent = g_path_get_dirname(path), *name = g_path_get_basename(path);
    if (strcmp(parent, path) == 0)
        return g_strdup(path);
    g_autofree char *resolved = path_resolve(parent);
    if (strcmp(name, "..") == 0)
        return g_path_get_dirname(resolved);
    return path_join(resolved, strcmp(name, ".") == 0 ? "" : name);
}

static const char *next_name(DIR *folder) {
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    return NULL;
}

bool folder_list(const char *folder, size_t most, struct paths *entries) {
    DIR *stream = opendir(folder);
    if (!stream)
        return false;
    const char *name = NULL;
    for (size_t count = 0; (name = next_name(stream)) && count < most; count++)
        append(entries, path_join(folder, name));
    bool is_whole = !name;
    closedir(stream);
    return is_whole;
}

bool folder_walk(const char *top, size_t most,
                 void (*visit)(const char *folder, const struct paths *entries, void *data),
                 void *data) {
    OWNED_PATHS queue = {0};
    append(&queue, g_strdup(top));
    size_t visited = 0;
    for (size_t next = 0; next < queue.count && most; next++) {
        OWNED_PATHS entries = {0};
        /* A data set's folder must not use up what its neighbours need. */
        if (!folder_list(queue.items[next], next ? most / 4 : most, &entries)) {
            most -= MIN(most, 1 + entries.count / 16);
            continue;
        }
        most -= MIN(most, 1 + entries.count);
        visit(queue.items[next], &entries, data);
        visited++;
        struct stat status;
        FOR_EACH_PATH(entry, &entries)
            if (lstat(entry, &status) == 0 && S_ISDIR(status.st_mode) &&
                !g_str_has_suffix(entry, "/.git"))
                append(&queue, g_strdup(entry));
    }
    return visited == queue.count;
}

void tree_remove(int parent, const char *name) {
    struct stat status;
    if (unlinkat(parent, name, 0) == 0 || fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) ||
        !S_ISDIR(status.st_mode))
        return;
    if ((status.st_mode & S_IRWXU) != S_IRWXU)
        fchmodat(parent, name, S_IRWXU, 0);
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream)
        return;
    for (const char *entry; (entry = next_name(stream));)
        tree_remove(fd, entry);
    closedir(stream);
    unlinkat(parent, name, AT_REMOVEDIR);
}

bool file_copy(const char *from, const char *to) {
    struct stat status;
    int source = open(from, O_RDONLY | O_CLOEXEC);
    if (source < 0)
        return false;
    int copy = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool is_whole = copy >= 0 && fstat(source, &status) == 0;
    for (ssize_t sent = 1; is_whole && sent;)
        is_whole = (sent = sendfile(copy, source, NULL, 1 << 30)) >= 0;
    if (is_whole) {
        fchmod(copy, (status.st_mode & ACCESSPERMS) | S_IRUSR | S_IWUSR);
        futimens(copy, (struct timespec[]){status.st_atim, status.st_mtim});
    }
    close(source);
    if (copy >= 0 && (close(copy) != 0 || !is_whole)) {
        unlink(to);
        return false;
    }
    return is_whole;
}

bool file_copy_if_small(const char *from, const char *to, uint64_t *allowance) {
    struct stat status;
    if (lstat(from, &status) != 0 || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_size > MIN(SMALL_FILE, *allowance / 4) || access(from, W_OK) != 0 ||
        !file_copy(from, to))
        return false;
    *allowance -= status.st_size;
    return true;
}

bool link_copy(const char *from, const char *to) {
    char target[PATH_MAX] = "";
    return readlink(from, target, sizeof target - 1) > 0 && symlink(target, to) == 0;
}

bool file_write(const char *path, int flags, const char *text) {
    int fd = open(path, O_WRONLY | O_CLOEXEC | flags, 0644);
    if (fd < 0)
        return false;
    bool is_written = write(fd, text, strlen(text)) == (ssize_t)strlen(text);
    close(fd);
    return is_written;
}

void descriptors_close_except(const int *kept, size_t count) {
    OWNED_PATHS open_ones = {0};
    folder_list("/proc/self/fd", SIZE_MAX, &open_ones);
    FOR_EACH_PATH(path, &open_ones) {
        int fd = (int)strtol(strrchr(path, '/') + 1, NULL, 10);
        bool is_kept = fd <= STDERR_FILENO;
        for (size_t i = 0; i < count; i++)
            is_kept |= kept[i] == fd;
        if (!is_kept)
            close(fd);
    }
}
