#include "fit/sandbox/call_filter.h"

#include "fit/sandbox/landlock.h"
#include "fit/sandbox/referee.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Of x86-64, and newer than the wheel's headers. */
enum {
    SECCOMP = 317,
    IO_URING_SETUP = 425,
    OPENAT2 = 437,
    FIRST_X32_CALL = 0x40000000,
};
enum { SET_FILTER = 1, NEW_LISTENER = 1 << 3, ASK_REFEREE = 0x7fc00000 };

#define FAIL(error) (SECCOMP_RET_ERRNO | (error))
#define PRETEND FAIL(0)

struct filter {
    struct sock_filter code[256];
    unsigned short length;
};

static void emit(struct filter *filter, uint16_t code, uint32_t value, int if_so, int if_not) {
    filter->code[filter->length++] = (struct sock_filter){code, if_so, if_not, value};
}

static void load(struct filter *filter, size_t offset) {
    emit(filter, BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
}

static void on_call(struct filter *filter, int call, uint32_t action) {
    load(filter, offsetof(struct seccomp_data, nr));
    emit(filter, BPF_JMP | BPF_JEQ, call, 0, 1);
    emit(filter, BPF_RET, action, 0, 0);
}

/* Acts if the low half of the argument, masked, has that value. */
static void on_argument(struct filter *filter, int call, int argument, uint32_t mask,
                        uint32_t value, uint32_t action) {
    load(filter, offsetof(struct seccomp_data, nr));
    emit(filter, BPF_JMP | BPF_JEQ, call, 0, 4);
    load(filter, offsetof(struct seccomp_data, args) + argument * sizeof(uint64_t));
    emit(filter, BPF_ALU | BPF_AND, mask, 0, 0);
    emit(filter, BPF_JMP | BPF_JEQ, value, 0, 1);
    emit(filter, BPF_RET, action, 0, 0);
}

static void refuse_other_call_tables(struct filter *filter) {
    load(filter, offsetof(struct seccomp_data, arch));
    emit(filter, BPF_JMP | BPF_JEQ, AUDIT_ARCH_X86_64, 0, 2);
    load(filter, offsetof(struct seccomp_data, nr));
    emit(filter, BPF_JMP | BPF_JGE, FIRST_X32_CALL, 0, 1);
    emit(filter, BPF_RET, FAIL(ENOSYS), 0, 0);
    on_call(filter, IO_URING_SETUP, FAIL(ENOSYS));
}

static void guard_attributes(struct filter *filter, bool has_referee) {
    /* Every copy of a file sets some, so that must seem to work. But `touch` takes its success to
     * mean that the file exists. */
    if (!has_referee)
        on_argument(filter, SYS_utimensat, 2, UINT32_MAX, 0, FAIL(EPERM));
    for (const struct attribute_call *call = ATTRIBUTE_CALLS; call->number; call++)
        on_call(filter, call->number, has_referee ? ASK_REFEREE : PRETEND);
}

static void guard_truncation(struct filter *filter) {
    if (landlock_version() >= LANDLOCK_TRUNCATION)
        return;
    on_call(filter, SYS_truncate, FAIL(EACCES));
    on_call(filter, OPENAT2, FAIL(ENOSYS));
    on_argument(filter, SYS_open, 1, O_ACCMODE | O_TRUNC, O_RDONLY | O_TRUNC, FAIL(EACCES));
    on_argument(filter, SYS_openat, 2, O_ACCMODE | O_TRUNC, O_RDONLY | O_TRUNC, FAIL(EACCES));
}

static long install(const struct plan *plan, bool has_referee) {
    struct filter filter = {0};
    refuse_other_call_tables(&filter);
    if (plan->fence == FENCE_LANDLOCK) {
        guard_attributes(&filter, has_referee);
        guard_truncation(&filter);
    }
    if (plan->fence == FENCE_LANDLOCK && has_referee) {
        on_argument(&filter, SYS_open, 1, O_CREAT, O_CREAT, ASK_REFEREE);
        on_argument(&filter, SYS_openat, 2, O_CREAT, O_CREAT, ASK_REFEREE);
    }
    if (plan->fence != FENCE_OVERLAY && (has_referee || !plan->allow_network)) {
        uint32_t action = has_referee ? ASK_REFEREE : FAIL(ENETUNREACH);
        on_call(&filter, SYS_connect, action);
        on_argument(&filter, SYS_sendto, 5, UINT32_MAX, 0, SECCOMP_RET_ALLOW); /* no address */
        on_call(&filter, SYS_sendto, action);
    }
    if (has_referee && landlock_version() < LANDLOCK_SCOPES) {
        const int signal_calls[] = {SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo};
        for (size_t i = 0; i < G_N_ELEMENTS(signal_calls); i++)
            on_call(&filter, signal_calls[i], ASK_REFEREE);
    }
    emit(&filter, BPF_RET, SECCOMP_RET_ALLOW, 0, 0);
    struct sock_fprog program = {filter.length, filter.code};
    return syscall(SECCOMP, SET_FILTER, has_referee ? NEW_LISTENER : 0, &program);
}

bool call_filter_install(const struct plan *plan, int *questions) {
    if (plan->namespaces & CLONE_NEWPID)
        return true;
    /* A referee's "go on" needs Linux 5.5, and Landlock is the sign of a kernel that new. */
    if (landlock_version() > 0 && (*questions = (int)install(plan, true)) >= 0)
        return true;
    /* A process can have only one referee, and some containers have their own. */
    return plan->fence == FENCE_LANDLOCK && install(plan, false) == 0;
}
