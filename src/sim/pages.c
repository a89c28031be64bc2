#include "sim/pages.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#ifndef MADV_FREE /* Linux 4.5 */
#define MADV_FREE 8
#endif

enum { PAGE = 4096 };

static size_t within_page(const void *start, size_t bytes) {
    return MIN(bytes, PAGE - (uintptr_t)start % PAGE);
}

bool pages_are_clear(const void *start, size_t bytes) {
    const char *first = start;
    return !bytes || (!*first && memcmp(first, first + 1, bytes - 1) == 0);
}

void pages_copy(void *to, const void *from, size_t bytes) {
    for (size_t done = 0, step = 0; done < bytes; done += step) {
        step = within_page((char *)to + done, bytes - done);
        if (memcmp((char *)to + done, (const char *)from + done, step) != 0)
            memmove((char *)to + done, (const char *)from + done, step);
    }
}

static void write_zeros(char *start, size_t bytes) {
    for (size_t done = 0, step = 0; done < bytes; done += step) {
        step = within_page(start + done, bytes - done);
        if (!pages_are_clear(start + done, step))
            memset(start + done, 0, step);
    }
}

/* A dropped page of a file or of shared memory would keep its contents. MADV_FREE refuses those. */
static bool drop(char *start, size_t bytes) {
    int saved_errno = errno;
    bool dropped =
        madvise(start, bytes, MADV_FREE) == 0 && madvise(start, bytes, MADV_DONTNEED) == 0;
    errno = saved_errno;
    return dropped;
}

void pages_clear(void *start, size_t bytes) {
    size_t head = MIN(bytes, -(uintptr_t)start % PAGE), whole = (bytes - head) / PAGE * PAGE;
    char *first_page = (char *)start + head;
    write_zeros(start, head);
    if (whole && !drop(first_page, whole))
        write_zeros(first_page, whole);
    write_zeros(first_page + whole, bytes - head - whole);
}
