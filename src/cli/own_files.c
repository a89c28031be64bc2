#include "cli/own_files.h"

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

bool file_opens_with(const char *path, const char *opening) {
    char start[64] = "";
    return read_regular_file(path, start, sizeof start - 1) > 0 &&
           strncmp(start, opening, strlen(opening)) == 0;
}
