#include "fit/sandbox/environment.h"

#include <stdlib.h>

/* Each tracker's own way to keep a run on this machine. guards/trackers.py sees to the rest. */
static const char *const TRACKERS_OFF[][2] = {
    {"WANDB_MODE", "disabled"},
    {"WANDB_ERROR_REPORTING", "false"},
    {"COMET_START_ONLINE", "0"},
    {"COMET_MODE", "OFFLINE"},
    {"COMET_AUTO_LOG_ENV_DETAILS", "false"}, /* or it asks the cloud's metadata servers */
    {"COMET_ERROR_TRACKING_ENABLE", "false"},
    {"NEPTUNE_MODE", "debug"},
    {"CLEARML_OFFLINE_MODE", "1"},
    {"SWANLAB_MODE", "disabled"},
    {"DVC_STUDIO_OFFLINE", "true"},
    {"HF_HUB_DISABLE_TELEMETRY", "1"},
    {"MLFLOW_DISABLE_TELEMETRY", "true"},
    {"DVC_NO_ANALYTICS", "1"},
    {"DO_NOT_TRACK", "1"},
};

static const char *const NETWORK_OFF[][2] = {
    {"HF_HUB_OFFLINE", "1"},           {"TRANSFORMERS_OFFLINE", "1"}, {"HF_DATASETS_OFFLINE", "1"},
    {"HF_EVALUATE_OFFLINE", "1"},      {"GLOO_SOCKET_IFNAME", "lo"},  {"TP_SOCKET_IFNAME", "lo"},
    {"NO_ALBUMENTATIONS_UPDATE", "1"},
};

static const char *value_of(char **environment, const char *name) {
    const char *value = g_environ_getenv(environment, name);
    return value && *value ? value : NULL;
}

static char *home(char **environment) {
    const char *value = value_of(environment, "HOME");
    return g_strdup(value ? value : g_get_home_dir());
}

/* The folder that a variable names, or else `fallback` in `parent`, which this frees. */
static char *folder_in(char **environment, const char *name, char *parent, const char *fallback) {
    const char *value = value_of(environment, name);
    const char *in_home = value ? path_within(value, "~") : NULL;
    g_autofree char *own_home = home(environment);
    g_autofree char *path = in_home ? path_join(own_home, in_home)
                            : value ? g_strdup(value)
                                    : path_join(parent, fallback);
    g_free(parent);
    return path_resolve(path);
}

static char *user_cache(char **environment) {
    return folder_in(environment, "XDG_CACHE_HOME", home(environment), ".cache");
}

static char *hugging_face_home(char **environment) {
    return folder_in(environment, "HF_HOME", user_cache(environment), "huggingface");
}

char *environment_hub_cache(char **environment) {
    const char *name =
        value_of(environment, "HF_HUB_CACHE") ? "HF_HUB_CACHE" : "HUGGINGFACE_HUB_CACHE";
    return folder_in(environment, name, hugging_face_home(environment), "hub");
}

char *environment_torch_cache(char **environment) {
    return folder_in(environment, "TORCH_HOME", user_cache(environment), "torch");
}

void environment_caches(char **environment, struct paths *caches) {
    char *folders[] = {
        environment_hub_cache(environment),
        folder_in(environment, "HF_DATASETS_CACHE", hugging_face_home(environment), "datasets"),
        folder_in(environment, "HF_MODULES_CACHE", hugging_face_home(environment), "modules"),
        environment_torch_cache(environment),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        paths_add(caches, folders[i]);
        g_free(folders[i]);
    }
}

static char **set_all(char **environment, const char *const settings[][2], size_t count) {
    for (size_t i = 0; i < count; i++)
        environment = g_environ_setenv(environment, settings[i][0], settings[i][1], true);
    return environment;
}

/* Sends each push to a protocol that git does not have, whose name its error then shows. */
static char **stop_git_push(char **environment) {
    const char *remote[] = {"https://", "http://", "ssh://", "git://", "git@"};
    const char *given = value_of(environment, "GIT_CONFIG_COUNT");
    unsigned long count = given ? strtoul(given, NULL, 10) : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(remote); i++, count++) {
        g_autofree char *key = g_strdup_printf("GIT_CONFIG_KEY_%lu", count);
        g_autofree char *value = g_strdup_printf("GIT_CONFIG_VALUE_%lu", count);
        environment =
            g_environ_setenv(environment, key, "url.no-push-in-a-dry-run://.pushInsteadOf", true);
        environment = g_environ_setenv(environment, value, remote[i], true);
    }
    g_autofree char *total = g_strdup_printf("%lu", count);
    return g_environ_setenv(environment, "GIT_CONFIG_COUNT", total, true);
}

char **environment_silence(char **environment, bool allow_network) {
    environment = set_all(environment, TRACKERS_OFF, G_N_ELEMENTS(TRACKERS_OFF));
    /* So that a download is one file in its own repository's folder, as downloads.c expects. */
    environment = g_environ_setenv(environment, "HF_HUB_DISABLE_SHARED_BLOBS", "1", true);
    return allow_network ? stop_git_push(environment)
                         : set_all(environment, NETWORK_OFF, G_N_ELEMENTS(NETWORK_OFF));
}
