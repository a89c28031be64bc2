#include "fit/sandbox/landlock.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's interface, which the wheel's headers are too old to have. */
enum { CREATE_RULESET = 444, ADD_RULE = 445, RESTRICT_SELF = 446 };
enum { ASK_VERSION = 1, RULE_PATH_BENEATH = 1 };
enum {
    WRITE_FILE = 1 << 1,
    READ_FILE = 1 << 2,
    REMOVE_FILE = 1 << 5,
    MAKE_FILE = 1 << 8,
    REMOVE_OR_MAKE = 0x1ff << 4, /* those two, and the same for every other type */
    MOVE = 1 << 13,
    TRUNCATE = 1 << 14,
};
enum { SCOPE_ABSTRACT_SOCKETS = 1 << 0, SCOPE_SIGNALS = 1 << 1 };

struct ruleset {
    uint64_t files, network, scopes;
};

struct __attribute__((packed)) path_rule {
    uint64_t rights;
    int32_t fd;
};

int landlock_version(void) { return (int)syscall(CREATE_RULESET, NULL, 0, ASK_VERSION); }

static void allow(int ruleset, const char *path, uint64_t rights) {
    struct path_rule rule = {rights, open(path, O_PATH | O_CLOEXEC)};
    struct stat status;
    if (rule.fd < 0)
        return;
    if (fstat(rule.fd, &status) == 0 && !S_ISDIR(status.st_mode))
        rule.rights &= READ_FILE | WRITE_FILE | TRUNCATE;
    syscall(ADD_RULE, ruleset, RULE_PATH_BENEATH, &rule, 0);
    close(rule.fd);
}

bool is_librarys_shared_memory(const char *name) {
    static const char *const patterns[] = {
        "sem.*",      "torch_[0-9]*_[0-9]*[0-9]", "psm_????????", "pym-[0-9]*", "nccl-??????",
        "cuda.shm.*", "__KMP_REGISTERED_*",       "pulse-shm-*",  "lttng-ust-*"};
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

bool landlock_opens_shared_memory(void) {
    OWNED_PATHS entries = {0};
    folder_list("/dev/shm", SIZE_MAX, &entries);
    FOR_EACH_PATH(entry, &entries) {
        struct stat status;
        if (lstat(entry, &status) != 0 ||
            (S_ISREG(status.st_mode) && is_librarys_shared_memory(entry + strlen("/dev/shm/"))))
            continue;
        /* Its owner can remove even a file that is read-only. */
        if (status.st_uid == geteuid() || access(entry, W_OK) == 0)
            return false;
    }
    return true;
}

static void add_file_rules(int ruleset, const struct plan *plan, uint64_t all) {
    OWNED_PATHS top = {0};
    folder_list("/", SIZE_MAX, &top);
    FOR_EACH_PATH(entry, &top)
        if (strcmp(entry, "/dev") != 0)
            allow(ruleset, entry, READ_FILE);
    const char *devices[] = {HARMLESS_DEVICES};
    for (size_t i = 0; i < G_N_ELEMENTS(devices); i++) {
        g_autofree char *device = path_join("/dev", devices[i]);
        allow(ruleset, device, all);
    }
    g_autofree char *output = g_strdup_printf("/proc/self/fd/%d", plan->output_fd);
    g_autofree char *errors = g_strdup_printf("/proc/self/fd/%d", plan->error_fd);
    allow(ruleset, output, all);
    allow(ruleset, errors, all);
    uint64_t plain_files = READ_FILE | WRITE_FILE | REMOVE_FILE | MAKE_FILE | (all & TRUNCATE);
    allow(ruleset, "/dev/shm", landlock_opens_shared_memory() ? plain_files : READ_FILE);
    allow(ruleset, plan->layer.path, all);
    allow(ruleset, plan->kept_folder, all);
}

bool landlock_restrict(const struct plan *plan) {
    int version = landlock_version();
    struct ruleset handled = {0};
    if (plan->fence == FENCE_LANDLOCK)
        handled.files = READ_FILE | WRITE_FILE | REMOVE_OR_MAKE |
                        (version >= LANDLOCK_MOVES ? MOVE : 0) |
                        (version >= LANDLOCK_TRUNCATION ? TRUNCATE : 0);
    if (version >= LANDLOCK_SCOPES)
        handled.scopes = SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS;
    int ruleset = (int)syscall(CREATE_RULESET, &handled, sizeof handled, 0);
    if (ruleset < 0)
        return false;
    if (handled.files)
        add_file_rules(ruleset, plan, handled.files);
    bool is_restricted = syscall(RESTRICT_SELF, ruleset, 0) == 0;
    close(ruleset);
    return is_restricted;
}
