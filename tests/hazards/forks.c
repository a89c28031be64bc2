/* Forks while other threads allocate. Only the recorder makes those threads take the loader's
 * lock, which a child would inherit held. */
#include "gpu.h"

#include <link.h>
#include <sys/wait.h>

enum { ROUNDS = 10, THREADS = 3, HANG_S = 5 };

typedef int (*visitor)(struct dl_phdr_info *, size_t, void *);
struct visit {
    visitor visit;
    void *context;
};

static _Atomic int holding_lock, finished;
static __thread bool lingers;

static int linger(struct dl_phdr_info *info, size_t size, void *context) {
    if (lingers) {
        lingers = false;
        holding_lock++;
        usleep(20 * 1000);
        holding_lock--;
    }
    const struct visit *original = context;
    return original->visit(info, size, original->context);
}

/* Stretches the moment for which the lock is held, so that the fork does not depend on luck. */
int dl_iterate_phdr(visitor visit, void *context) {
    static int (*_Atomic next)(visitor, void *);
    if (!next)
        next = dlsym(RTLD_NEXT, "dl_iterate_phdr");
    return next(linger, &(struct visit){visit, context});
}

static void *work(void *unused) {
    use_gpu();
    lingers = true;
    allocate(1);
    finished++;
    return NULL;
}

static int stop(struct dl_phdr_info *info, size_t size, void *context) { return 1; }

int main(void) {
    use_gpu();
    allocate(1);
    for (int round = 0; round < ROUNDS; round++) {
        pthread_t threads[THREADS];
        finished = 0;
        for (int i = 0; i < THREADS; i++)
            REQUIRE(!pthread_create(&threads[i], NULL, work, NULL));
        while (!holding_lock && finished < THREADS)
            sched_yield();
        pid_t child = fork();
        if (child == 0) {
            alarm(HANG_S);
            _exit(!dlopen("libwsl.so", RTLD_NOW) || dl_iterate_phdr(stop, NULL) != 1);
        }
        int status = 0;
        REQUIRE(waitpid(child, &status, 0) == child);
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
        if (status)
            errx(1, "the child %s", WTERMSIG(status) == SIGALRM ? "hung" : "failed");
    }
    return 0;
}
