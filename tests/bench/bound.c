/* Records many events, and prints how large the trace and the recorder's memory become.
 *     LD_PRELOAD=liboomtrace.so bound EVENTS TRACE_PATTERN */
#include <cuda.h>
#include <err.h>
#include <glob.h>
#include <oomtrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { LIVE_BLOCKS = 10000, BLOCK = 64 << 10, CHECK_EVERY = 20000, ROWS = 10 };

static long anonymous_kib(void) {
    char line[256];
    long kib = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "RssAnon:", 8) == 0)
            kib = strtol(line + 8, NULL, 10);
    if (status)
        (void)fclose(status);
    return kib;
}

static long trace_bytes(const char *pattern) {
    glob_t found;
    struct stat file;
    if (glob(pattern, 0, NULL, &found) != 0 || stat(found.gl_pathv[0], &file) != 0)
        errx(EXIT_FAILURE, "no trace at %s", pattern);
    globfree(&found);
    return file.st_size;
}

int main(int count, char **arguments) {
    long events = strtol(arguments[1], NULL, 10), largest = 0, first_kib = 0;
    CUcontext context = NULL;
    CUdeviceptr arena = 0;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
        cuMemAlloc(&arena, (size_t)LIVE_BLOCKS * BLOCK))
        errx(EXIT_FAILURE, "no GPU");
    unsigned seed = 1;
    puts("      events  largest file (MiB)  memory (KiB)  against row 1");
    for (long done = 2; done <= events; done += 2) {
        const char *block = (const char *)arena + (size_t)(rand_r(&seed) % LIVE_BLOCKS) * BLOCK;
        oomtrace_block_free(block);
        oomtrace_block_alloc(block, (size_t)(1 + rand_r(&seed) % 128) * 512);
        if (done % CHECK_EVERY == 0) {
            long size = trace_bytes(arguments[2]);
            largest = size > largest ? size : largest;
        }
        if (done % (events / ROWS) == 0) {
            first_kib = first_kib ?: anonymous_kib();
            printf("%12ld  %18.1f  %12ld  %12.2fx\n", done, (double)largest / (1 << 20),
                   anonymous_kib(), (double)anonymous_kib() / (double)first_kib);
        }
    }
    return EXIT_SUCCESS;
}
