#include "fit/environment.h"

#include "base/numbers.h"
#include "base/phrase.h"
#include "fit/settings.h"
#include "system/settings.h"

#include <string.h>
#include <unistd.h>

/* More than any job needs, and a small part of the address space. */
#define ENDLESS_MIB "8388608"

/* The driver is among them so that a script which sets LD_LIBRARY_PATH cannot lose it. */
static const char *const preloads[] = {"liboomtrace.so", "oomtrace/sim/libruntime.so",
                                       "oomtrace/sim/libcuda.so.1",
                                       "oomtrace/sim/libnvidia-ml.so.1"};

static void set(char ***environment, const char *name, const char *value) {
    *environment = g_environ_setenv(*environment, name, value, true);
}

static void set_default(char ***environment, const char *name, const char *value) {
    *environment = g_environ_setenv(*environment, name, value, false);
}

static void put_first(char ***environment, const char *name, const char *item) {
    const char *rest = g_environ_getenv(*environment, name);
    set(environment, name, rest && *rest ? phrase("%s:%s", item, rest) : item);
}

static bool set_libraries(char ***environment, GError **error) {
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *libraries = g_canonicalize_filename("../../lib", program);
    /* The loader splits LD_PRELOAD at spaces, so it then has to find them by name. */
    bool by_name = strchr(libraries, ' ');
    for (size_t i = G_N_ELEMENTS(preloads); i-- > 0;) {
        const char *path = phrase("%s/%s", libraries, preloads[i]);
        if (access(path, R_OK) != 0 || strchr(path, ':')) {
            g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOENT, "cannot preload %s: %s", path,
                        strchr(path, ':') ? "the loader takes no path with a colon"
                                          : "it is missing");
            return false;
        }
        put_first(environment, "LD_PRELOAD", by_name ? strrchr(path, '/') + 1 : path);
    }
    if (by_name)
        put_first(environment, "LD_LIBRARY_PATH", libraries);
    put_first(environment, "LD_LIBRARY_PATH", phrase("%s/oomtrace/sim", libraries));
    set_default(environment, "PATH", "/bin:/usr/bin");
    put_first(environment, "PATH", phrase("%s/oomtrace/sim", libraries)); /* for its nvidia-smi */
    put_first(environment, "PYTHONPATH", phrase("%s/oomtrace/python", libraries));
    set(environment, "OOMTRACE_FIT_PYTHON", phrase("%s/oomtrace/python", libraries));
    return true;
}

static void set_cards(char ***environment, const struct job *job, const char *scratch) {
    const struct gpu_model *gpu = &job->gpu;
    const char *size = phrase("%" PRIu64, gpu->capacity >> 20), *sizes = size;
    for (unsigned i = 1; i < job->gpu_count; i++)
        sizes = phrase("%s,%s", sizes, size);
    set(environment, "SIMGPU_CARDS_MIB", sizes);
    set(environment, "SIMGPU_CONTEXT_MIB", phrase("%" PRIu64, gpu->context >> 20));
    set(environment, "SIMGPU_NAME", gpu->driver_name);
    set(environment, "SIMGPU_CAPABILITY", gpu->capability);
    set(environment, "SIMGPU_SMS", phrase("%u", gpu->multiprocessors));
    set(environment, "SIMGPU_SPILL_MIB", job->has_hard_limit ? "0" : ENDLESS_MIB);
    set(environment, "SIMGPU_STATE", phrase("%s/cards", scratch));
    set_default(environment, "SIMGPU_PINNED_MIB", ENDLESS_MIB);
    /* llama.cpp's tensors take turns at the same addresses. What was copied there for one would be
     * read back as another, such as the choice of experts, and only zeros are always valid. */
    g_autofree char *program = g_path_get_basename(job->command[0]);
    if (g_str_has_prefix(program, "llama-"))
        set_default(environment, "SIMGPU_COPY_LIMIT_KIB", "0");
}

static void set_recording(char ***environment, const struct job *job,
                          const struct trial_folder *folder) {
    g_autofree char *runs = g_path_get_dirname(folder->recorded);
    g_autofree char *name = g_path_get_basename(folder->recorded);
    set(environment, "OOMTRACE_DIR", runs);
    set(environment, "OOMTRACE_RUN", name);
    set(environment, "OOMTRACE_FIT_NOTES", folder->notes);
    set(environment, DRY_RUN_VARIABLE,
        job->gpu.key ? job->gpu.name : phrase("a card of %s", phrase_bytes(job->gpu.capacity)));
    /* A trace that was compacted cannot be replayed on another card. */
    set_default(environment, "OOMTRACE_MAX_SIZE", "2G");
    /* A trial that is stopped would take its last output with it. */
    set_default(environment, "PYTHONUNBUFFERED", "1");
}

char **trial_environment(const struct job *job, const struct trial_folder *folder, GError **error) {
    /* This one picks among the machine's real cards. */
    char **environment = g_environ_unsetenv(g_get_environ(), "CUDA_VISIBLE_DEVICES");
    environment = g_environ_unsetenv(environment, LAUNCH_VARIABLE);
    environment = environment_with_settings(environment, job);
    set_cards(&environment, job, folder->scratch);
    set_recording(&environment, job, folder);
    if (!set_libraries(&environment, error))
        g_clear_pointer(&environment, g_strfreev);
    return environment;
}
