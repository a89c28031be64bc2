#include "record/core/facts.h"

#include "record/core/hook_guard.h"
#include "record/core/intern.h"
#include "record/process/startup.h"
#include "secrets/secrets.h"
#include "system/process_stat.h"
#include "system/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

/* No other variable is stored: traces and reports get pasted into public issues. */
static const char *const harmless_variables[] = {
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "PYTORCH_ALLOC_CONF",
    "PYTORCH_CUDA_ALLOC_CONF",
    "RANK",
    "LOCAL_RANK",
    "WORLD_SIZE",
    "SLURM_PROCID",
    "OMPI_COMM_WORLD_RANK",
    "PYTORCH_NO_CUDA_MEMORY_CACHING",
    "XLA_PYTHON_CLIENT_PREALLOCATE",
    "XLA_PYTHON_CLIENT_MEM_FRACTION",
    "XLA_PYTHON_CLIENT_ALLOCATOR",
    "XLA_CLIENT_MEM_FRACTION",
    "CUPY_GPU_MEMORY_LIMIT",
    "TF_FORCE_GPU_ALLOW_GROWTH",
};

SIDE_PATH void facts_write(const char *name, const char *value) {
    struct encoder *fields = intern_begin(RECORD_FACT);
    encode_string(fields, name);
    encode_string(fields, value);
    intern_end(NULL);
}

static void write_command(void) {
    static char arguments[4096], masked[2 * sizeof arguments], separated[sizeof masked];
    size_t length = process_file_read(getpid(), "cmdline", arguments, sizeof arguments);
    bool is_cut = length == sizeof arguments - 1;
    if (is_cut) /* half a secret no longer looks like one */
        while (length && arguments[length - 1] && arguments[length - 1] != ' ')
            arguments[--length] = '\0';
    mask_and_separate_arguments(arguments, length, masked, separated, sizeof masked);
    facts_write("command", masked);
    if (!is_cut && !memchr(arguments, *ARGUMENT_SEPARATOR, length))
        facts_write("arguments", separated);
}

static void write_limit(const char *name, __rlimit_resource_t resource) {
    struct rlimit limit;
    char bytes[24];
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return;
    (void)snprintf(bytes, sizeof bytes, "%llu", (unsigned long long)limit.rlim_cur);
    facts_write(name, bytes);
}

bool facts_under_wsl(void) {
    if (setting(DRY_RUN_VARIABLE)) /* the simulated card has none of WSL's habits */
        return false;
    struct utsname system;
    uname(&system);
    return access("/dev/dxg", F_OK) == 0 || strcasestr(system.release, "microsoft");
}

void facts_write_process(void) {
    if (session_file()->is_away) {
        facts_write("home_path", session_file()->home);
        facts_write("local_path", session_file()->writer.path);
    }
    if (setting(LAUNCH_VARIABLE))
        facts_write("launch", setting(LAUNCH_VARIABLE));
    if (setting(DRY_RUN_VARIABLE))
        facts_write("dry_run", setting(DRY_RUN_VARIABLE));
    write_limit("address_space_limit", RLIMIT_AS);
    write_limit("locked_memory_limit", RLIMIT_MEMLOCK);
    struct utsname system;
    uname(&system);
    facts_write("host", system.nodename);
    facts_write("kernel", system.release);
    if (facts_under_wsl())
        facts_write("wsl", "yes");

    char identity[PROCESS_IDENTITY_SIZE];
    if (process_identity(getpid(), identity))
        facts_write("identity", identity);
    facts_write("directory", startup()->directory);
    write_command();

    for (size_t i = 0; i < sizeof harmless_variables / sizeof *harmless_variables; i++) {
        const char *value = getenv(harmless_variables[i]);
        if (value)
            facts_write(harmless_variables[i], value);
    }
}

void record_fact(const char *name, const char *value) {
    HOOK_GUARD;
    if (session_lock())
        facts_write(name, value);
    session_unlock();
}
