#include "fit/sandbox/referee.h"

#include "fit/sandbox/family.h"

#include <errno.h>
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
enum { GO_ON = 1 };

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

static bool may_use_socket_file(const struct plan *plan, pid_t caller, const char *name) {
    g_autofree char *relative = g_strdup_printf("/proc/%d/cwd/%s", caller, name);
    g_autofree char *path = path_resolve(name[0] == '/' ? name : relative);
    const char *places[] = {plan->layer.path, plan->kept_folder, USER_NAME_SERVICES};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
        if (path_within(path, places[i]))
            return true;
    return false;
}

/* These two return the errno for the call, or 0 to let it go on. */
static int judge_address(const struct plan *plan, pid_t caller, uint64_t pointer, uint32_t length) {
    union address address = {.room = {0}};
    struct iovec ours = {&address, MIN(length, sizeof address.local)};
    struct iovec theirs = {(void *)pointer, ours.iov_len};
    if (process_vm_readv(caller, &ours, 1, &theirs, 1, 0) < 0)
        return plan->allow_network ? 0 : ENETUNREACH;
    switch (address.any.sa_family) {
    case AF_UNIX:
        return !address.local.sun_path[0] ||
                       may_use_socket_file(plan, caller, address.local.sun_path)
                   ? 0
                   : ECONNREFUSED;
    case AF_INET:
    case AF_INET6:
        if (plan->allow_network)
            return 0;
        if (!is_this_machine(plan, host_of(&address)))
            return ENETUNREACH;
        return family_listens_on(ntohs(address.v4.sin_port)) ? 0 : ECONNREFUSED;
    default:
        return 0;
    }
}

static int judge_signal(pid_t target) {
    /* A group is the trial's if it is in one of the trial's sessions, so if any member is. */
    OWNED_PATHS members = {0};
    if (target >= 0)
        return target == 0 || family_has(target) ? 0 : getpgid(target) < 0 ? ESRCH : EPERM;
    family_list(&members);
    FOR_EACH_PATH(member, &members)
        if (target != -1 && getpgid((pid_t)strtol(strrchr(member, '/') + 1, NULL, 10)) == -target)
            return 0;
    return ESRCH;
}

void referee_answer(int questions, const struct plan *plan) {
    struct question question = {0};
    if (ioctl(questions, RECEIVE_QUESTION, &question) != 0)
        return;
    const __u64 *arguments = question.call.args;
    pid_t caller = (pid_t)question.pid;
    int error =
        question.call.nr == SYS_connect  ? judge_address(plan, caller, arguments[1], arguments[2])
        : question.call.nr == SYS_sendto ? judge_address(plan, caller, arguments[4], arguments[5])
                                         : judge_signal((pid_t)arguments[0]);
    struct answer answer = {.id = question.id, .error = -error, .flags = error ? 0 : GO_ON};
    ioctl(questions, SEND_ANSWER, &answer);
}
