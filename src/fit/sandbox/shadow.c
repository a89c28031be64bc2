#include "fit/sandbox/shadow.h"

#include "fit/sandbox/environment.h"

#include <string.h>
#include <unistd.h>

enum { ENTRIES_ON_THE_WAY = 2000, ENTRIES_IN_PLACE = 8000, ENTRIES_IN_HOME = 500 };

struct shadow {
    char *root;
    uint64_t copy_allowance;
};

static void add_entry(struct shadow *shadow, const char *entry) {
    g_autofree char *stand_in = path_join(shadow->root, entry);
    /* Python finds a script's modules through the link, and a report quotes the real files. */
    bool is_source = g_str_has_suffix(entry, ".py") || g_str_has_suffix(entry, ".pyc");
    if (!link_copy(entry, stand_in) &&
        (is_source || !file_copy_if_small(entry, stand_in, &shadow->copy_allowance)))
        (void)!symlink(entry, stand_in);
}

/* Turns the link to a folder into a shadow of it. Its parent must be a shadow. */
static void open_up(const char *folder, const struct paths *entries, void *data) {
    struct shadow *shadow = data;
    g_autofree char *stand_in = path_join(shadow->root, folder);
    g_autofree char *parent = g_path_get_dirname(stand_in), *resolved = path_resolve(parent);
    struct stat status;
    if (strcmp(parent, resolved) != 0)
        return; /* through a link, this would change the real folder */
    if (lstat(stand_in, &status) == 0 && S_ISLNK(status.st_mode))
        unlink(stand_in);
    if (mkdir(stand_in, 0700) != 0 && (lstat(stand_in, &status) != 0 || !S_ISDIR(status.st_mode)))
        return;
    FOR_EACH_PATH(entry, entries)
        add_entry(shadow, entry);
}

static void open_way_to(const struct shadow *shadow, const char *folder) {
    g_autofree char *parent = g_path_get_dirname(folder);
    if (strcmp(parent, folder) != 0)
        open_way_to(shadow, parent);
    OWNED_PATHS entries = {0};
    folder_list(folder, ENTRIES_ON_THE_WAY, &entries);
    open_up(folder, &entries, &(struct shadow){.root = shadow->root});
}

static void count_entries(const char *folder, const struct paths *entries, void *count) {
    *(size_t *)count += 1 + entries->count;
}

/* A subfolder is shadowed whole or stays a link. A search of a data set follows no link that it
 * meets on the way, and would pass over part of it unseen. */
static void add_place(struct shadow *shadow, const char *place, size_t most_entries) {
    g_autofree char *parent = g_path_get_dirname(place);
    open_way_to(shadow, parent);
    OWNED_PATHS entries = {0};
    if (!folder_list(place, most_entries, &entries))
        return;
    open_up(place, &entries, shadow);
    FOR_EACH_PATH(entry, &entries) {
        size_t share = most_entries / 2, count = 0;
        if (!g_file_test(entry, G_FILE_TEST_IS_SYMLINK) && !g_str_has_suffix(entry, "/.git") &&
            folder_walk(entry, share, count_entries, &count)) {
            folder_walk(entry, share, open_up, shadow);
            most_entries -= MIN(count, share);
        }
    }
}

static void set(struct plan *plan, const char *name, const char *folder, const char *rest) {
    g_autofree char *value = path_join(folder, rest);
    plan->environment = g_environ_setenv(plan->environment, name, value, true);
}

void shadow_make(struct plan *plan) {
    char *root = plan->shadow = layer_add_part(plan->layer.path, "/");
    if (!root)
        return;
    struct shadow shadow = {root, COPY_ALLOWANCE};
    add_place(&shadow, plan->folder, ENTRIES_IN_PLACE);
    shadow.copy_allowance = 1 << 20; /* for the caches' locks and references */
    OWNED_PATHS caches = {0};
    environment_caches(plan->environment, &caches);
    FOR_EACH_PATH(cache, &caches)
        add_place(&shadow, cache, ENTRIES_IN_PLACE);

    const char *redirected[] = {"HOME",         "XDG_CACHE_HOME",    "XDG_CONFIG_HOME",
                                "HF_HOME",      "HF_HUB_CACHE",      "HUGGINGFACE_HUB_CACHE",
                                "HF_XET_CACHE", "HF_DATASETS_CACHE", "HF_MODULES_CACHE",
                                "TORCH_HOME",   "WANDB_DIR",         "TRANSFORMERS_CACHE"};
    shadow.copy_allowance = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(redirected); i++) {
        const char *value = g_environ_getenv(plan->environment, redirected[i]);
        if (!value || value[0] != '/')
            continue;
        g_autofree char *place = path_resolve(value);
        add_place(&shadow, place, ENTRIES_IN_HOME);
        set(plan, redirected[i], root, place);
    }

    const char *private[][2] = {{"TMPDIR", "tmp"},
                                {"TRITON_CACHE_DIR", "triton"},
                                {"TORCHINDUCTOR_CACHE_DIR", "inductor"},
                                {"MPLCONFIGDIR", "matplotlib"}};
    for (size_t i = 0; i < G_N_ELEMENTS(private); i++) {
        mkdirat(plan->layer.lock, private[i][1], 0700);
        set(plan, private[i][0], plan -> layer.path, private[i][1]);
    }
    set(plan, "PWD", root, plan->folder);
    g_free(plan->folder);
    plan->folder = g_strdup(g_environ_getenv(plan->environment, "PWD"));
}
