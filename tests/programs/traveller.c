/* Takes the steps that its arguments name. Tests build it, run it and delete it, so it declares
 * the little of CUDA that it needs. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxSetCurrent(void *context);
int cuMemAlloc_v2(unsigned long long *address, size_t bytes);
int cuMemFree_v2(unsigned long long address);

static unsigned long long latest;
static volatile int status; /* storing it keeps each call from becoming a jump */

static inline __attribute__((always_inline)) int take(size_t mib) {
    return cuMemAlloc_v2(&latest, mib << 20);
}

static __attribute__((noinline)) void keep(void) { status = take(100); }

static __attribute__((noinline)) void keep_more(void) { status = take(200); }

static __attribute__((noinline)) void fail(void) { status = take(9000); }

static __attribute__((noinline)) void churn(void) {
    for (int i = 0; i < 40000; i++)
        status = take(1) ?: cuMemFree_v2(latest);
}

static void exit_badly(void) { exit(EXIT_FAILURE); }

static void be_killed(void) { (void)raise(SIGKILL); }

int main(int count, char **arguments) {
    static const struct {
        const char *name;
        void (*perform)(void);
    } steps[] = {{"keep", keep},     {"keep-more", keep_more}, {"fail", fail},
                 {"churn", churn},   {"exit", exit_badly},     {"abort", abort},
                 {"kill", be_killed}};
    void *context = NULL;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context))
        return EXIT_FAILURE;
    for (int i = 1; i < count; i++)
        for (size_t k = 0; k < sizeof steps / sizeof *steps; k++)
            if (strcmp(arguments[i], steps[k].name) == 0)
                steps[k].perform();
    return EXIT_SUCCESS;
}
