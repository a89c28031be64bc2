#include "cli/own_files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int open_regular_file(const char *path, int flags) {
    struct stat file;
    int fd = open(path, flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0666);
    if (fd < 0 || (fstat(fd, &file) == 0 && S_ISREG(file.st_mode)))
        return fd;
    close(fd);
    return -1;
}

ssize_t read_regular_file(const char *path, void *buffer, size_t size) {
    int fd = open_regular_file(path, O_RDONLY);
    if (fd < 0)
        return -1;
    ssize_t length = read(fd, buffer, size);
    close(fd);
    return length;
}

enum file_use file_use(const char *path) {
    int fd = open_regular_file(path, O_RDONLY);
    if (fd < 0)
        return USE_UNKNOWN;
    enum file_use use = fcntl(fd, F_SETLEASE, F_WRLCK) == 0 ? UNUSED
                        : errno == EAGAIN                   ? USED
                                                            : USE_UNKNOWN;
    close(fd);
    return use;
}

bool file_opens_with(const char *path, const char *opening) {
    char start[64] = "";
    return read_regular_file(path, start, sizeof start - 1) > 0 &&
           strncmp(start, opening, strlen(opening)) == 0;
}
