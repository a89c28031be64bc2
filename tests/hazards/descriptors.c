/* Closes every descriptor, as a daemon does, and opens its own files on those numbers. */
#include "gpu.h"

#include <fcntl.h>
#include <sys/stat.h>

enum { FIRST = 3, END = 12, HIGHEST = 4096 };

/* libunwind probes only pages that it has not seen, such as those of a new thread's stack. */
static void *work(void *unused) {
    use_gpu();
    allocate(2);
    return NULL;
}

int main(void) {
    use_gpu();
    allocate(1);
    for (int fd = FIRST; fd < HIGHEST; fd++)
        close(fd);
    for (int fd = FIRST; fd < END; fd++) {
        char name[16];
        (void)snprintf(name, sizeof name, "file-%d", fd);
        REQUIRE(open(name, O_RDWR | O_CREAT | O_TRUNC, 0600) == fd);
        REQUIRE(pwrite(fd, "intact", 6, 0) == 6);
    }
    pthread_t thread;
    REQUIRE(!pthread_create(&thread, NULL, work, NULL) && !pthread_join(thread, NULL));
    for (int fd = FIRST; fd < END; fd++) {
        char text[16] = "";
        ssize_t length = pread(fd, text, sizeof text - 1, 0);
        printf("%d: %zd bytes, at %ld, %s\n", fd, length, lseek(fd, 0, SEEK_CUR), text);
    }
    return 0;
}
