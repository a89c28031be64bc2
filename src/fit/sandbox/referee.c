#include "fit/sandbox/referee.h"

#include "fit/sandbox/family.h"
#include "fit/sandbox/landlock.h"

#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

/* The kernel's interface, which the wheel's headers are too old to have. */
struct question {
    uint64_t id;
    uint32_t pid, flags;
    struct seccomp_data call;
};

struct answer {
    uint64_t id;
    int64_t value;
    int32_t error;
    uint32_t flags;
};

#define RECEIVE_QUESTION _IOWR('!', 0, struct question)
#define SEND_ANSWER _IOWR('!', 1, struct answer)
enum { CONTINUE_CALL = 1 };
enum { FCHMODAT2 = 452, SETXATTRAT = 463, REMOVEXATTRAT = 466, FILE_SETATTR = 469 };

/* A judgement is an errno, 0 to seem to work, or this. */
enum { GO_ON = -1 };

const struct attribute_call ATTRIBUTE_CALLS[] = {
    {SYS_chmod, -1, 0},        {SYS_fchmod, 0, -1},
    {SYS_fchmodat, 0, 1},      {FCHMODAT2, 0, 1},
    {SYS_chown, -1, 0},        {SYS_fchown, 0, -1},
    {SYS_lchown, -1, 0},       {SYS_fchownat, 0, 1},
    {SYS_utime, -1, 0},        {SYS_utimes, -1, 0},
    {SYS_futimesat, 0, 1},     {SYS_utimensat, 0, 1},
    {SYS_setxattr, -1, 0},     {SYS_lsetxattr, -1, 0},
    {SYS_fsetxattr, 0, -1},    {SETXATTRAT, 0, 1},
    {SYS_removexattr, -1, 0},  {SYS_lremovexattr, -1, 0},
    {SYS_fremovexattr, 0, -1}, {REMOVEXATTRAT, 0, 1},
    {FILE_SETATTR, 0, 1},      {0},
};

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
    char room[sizeof(struct sockaddr_un) + 1]; /* ends a path that fills its field */
};

static struct in6_addr host_of(const union address *address) {
    if (address->any.sa_family == AF_INET6)
        return address->v6.sin6_addr;
    struct in6_addr mapped = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    mapped.s6_addr32[3] = address->v4.sin_addr.s_addr;
    return mapped;
}

static bool is_this_machine(const struct plan *plan, struct in6_addr host) {
    if (IN6_IS_ADDR_UNSPECIFIED(&host) ||
        (IN6_IS_ADDR_V4MAPPED(&host) && (host.s6_addr[12] == 127 || !host.s6_addr32[3])))
        return true;
    for (const struct ifaddrs *own = plan->addresses; own; own = own->ifa_next) {
        int family = own->ifa_addr ? own->ifa_addr->sa_family : AF_UNSPEC;
        if (family != AF_INET && family != AF_INET6)
            continue;
        struct in6_addr own_host = host_of((const union address *)own->ifa_addr);
        if (IN6_ARE_ADDR_EQUAL(&own_host, &host))
            return true;
    }
    return false;
}

static bool family_has_socket(const char *inode) {
    g_autofree char *wanted = g_strdup_printf("socket:[%s]", inode);
    OWNED_PATHS members = {0};
    family_list(&members);
    FOR_EACH_PATH(member, &members) {
        g_autofree char *folder = path_join(member, "fd");
        OWNED_PATHS descriptors = {0};
        folder_list(folder, SIZE_MAX, &descriptors);
        FOR_EACH_PATH(descriptor, &descriptors) {
            char target[64] = "";
            if (readlink(descriptor, target, sizeof target - 1) > 0 && strcmp(target, wanted) == 0)
                return true;
        }
    }
    return false;
}

static bool family_listens_on(unsigned port) {
    const char *tables[] = {"/proc/net/tcp", "/proc/net/tcp6"};
    bool listens = false;
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        FILE *table = fopen(tables[i], "re");
        char line[512], local_port[8], state[4], inode[24];
        while (table && !listens && fgets(line, sizeof line, table))
            listens = sscanf(line, "%*s %*[^:]:%7s %*s %3s %*s %*s %*s %*s %*s %23s", local_port,
                             state, inode) == 3 &&
                      strcmp(state, "0A") == 0 && strtoul(local_port, NULL, 16) == port &&
                      family_has_socket(inode);
        if (table)
            (void)fclose(table);
    }
    return listens;
}

/* Where a path of the caller's leads. */
static char *resolve_for(pid_t caller, int folder, const char *name) {
    g_autofree char *start = folder == AT_FDCWD ? g_strdup_printf("/proc/%d/cwd", caller)
                                                : g_strdup_printf("/proc/%d/fd/%d", caller, folder);
    g_autofree char *path = path_join(name[0] == '/' ? "/" : start, name);
    /* These lead through /proc/self, which would be us. */
    bool is_callers_own = path_within(name, "/proc") || path_within(name, "/dev");
    return is_callers_own ? g_strdup(name) : path_resolve(path);
}

static bool is_trials_own(const struct plan *plan, const char *path) {
    return path_within(path, plan->layer.path) || path_within(path, plan->kept_folder);
}

static bool may_use_socket_file(const struct plan *plan, pid_t caller, const char *name) {
    g_autofree char *path = resolve_for(caller, AT_FDCWD, name);
    const char *services[] = {USER_NAME_SERVICES};
    for (size_t i = 0; i < G_N_ELEMENTS(services); i++)
        if (path_within(path, services[i]))
            return true;
    return is_trials_own(plan, path);
}

static bool read_memory(pid_t caller, uint64_t pointer, void *copy, size_t size) {
    struct iovec ours = {copy, size}, theirs = {(void *)pointer, size};
    return process_vm_readv(caller, &ours, 1, &theirs, 1, 0) >= 0;
}

static int judge_address(const struct plan *plan, pid_t caller, uint64_t pointer, uint32_t length) {
    union address address = {.room = {0}};
    if (!read_memory(caller, pointer, &address, MIN(length, sizeof address.local)))
        return plan->allow_network ? GO_ON : ENETUNREACH;
    switch (address.any.sa_family) {
    case AF_UNIX:
        return !address.local.sun_path[0] ||
                       may_use_socket_file(plan, caller, address.local.sun_path)
                   ? GO_ON
                   : ECONNREFUSED;
    case AF_INET:
    case AF_INET6:
        if (plan->allow_network)
            return GO_ON;
        if (!is_this_machine(plan, host_of(&address)))
            return ENETUNREACH;
        return family_listens_on(ntohs(address.v4.sin_port)) ? GO_ON : ECONNREFUSED;
    default:
        return GO_ON;
    }
}

static int judge_signal(pid_t target) {
    if (target == 0 || family_has(target))
        return GO_ON;
    if (target > 0)
        return getpgid(target) < 0 ? ESRCH : EPERM;
    /* A group lies within one session, so it is the trial's if any of its members is. */
    OWNED_PATHS members = {0};
    family_list(&members);
    FOR_EACH_PATH(member, &members)
        if (target != -1 && getpgid((pid_t)strtol(strrchr(member, '/') + 1, NULL, 10)) == -target)
            return GO_ON;
    return ESRCH;
}

/* /dev/shm is the one real folder that the trial shares, so what it makes there must be removed.
 * A name of the program's choosing may be one that the user's real job makes too. */
static int judge_new_file(const struct plan *plan, pid_t caller, uint64_t pointer) {
    char path[sizeof "/dev/shm/" + NAME_MAX] = "";
    read_memory(caller, pointer, path, sizeof path - 1);
    const char *name = path_within(path, "/dev/shm");
    if (!name || !*name || strchr(name, '/') || access(path, F_OK) == 0 || errno != ENOENT)
        return GO_ON;
    if (!is_librarys_shared_memory(name))
        return EACCES;
    layer_note_shared_memory(&plan->layer, name);
    return GO_ON;
}

static int judge_attributes(const struct plan *plan, pid_t caller,
                            const struct attribute_call *call, const __u64 *arguments) {
    char name[PATH_MAX] = "";
    if (call->path >= 0 && arguments[call->path] &&
        !read_memory(caller, arguments[call->path], name, sizeof name - 1))
        return 0;
    int folder = call->descriptor < 0 ? AT_FDCWD : (int)arguments[call->descriptor];
    g_autofree char *path = resolve_for(caller, folder, name);
    if (is_trials_own(plan, path))
        return GO_ON;
    return *name && access(path, F_OK) != 0 ? errno : 0;
}

static int judge(const struct plan *plan, pid_t caller, const struct seccomp_data *call) {
    for (const struct attribute_call *known = ATTRIBUTE_CALLS; known->number; known++)
        if (known->number == call->nr)
            return judge_attributes(plan, caller, known, call->args);
    switch (call->nr) {
    case SYS_connect:
        return judge_address(plan, caller, call->args[1], call->args[2]);
    case SYS_sendto:
        return judge_address(plan, caller, call->args[4], call->args[5]);
    case SYS_open:
        return judge_new_file(plan, caller, call->args[0]);
    case SYS_openat:
        return judge_new_file(plan, caller, call->args[1]);
    default:
        return judge_signal((pid_t)call->args[0]);
    }
}

void referee_answer(int questions, const struct plan *plan) {
    struct question question = {0};
    if (ioctl(questions, RECEIVE_QUESTION, &question) != 0)
        return;
    int judgement = judge(plan, (pid_t)question.pid, &question.call);
    struct answer answer = {.id = question.id,
                            .error = -MAX(judgement, 0),
                            .flags = judgement == GO_ON ? CONTINUE_CALL : 0};
    ioctl(questions, SEND_ANSWER, &answer);
}
