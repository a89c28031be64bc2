#include "fit/folder.h"

#include "base/folder.h"
#include "base/phrase.h"
#include "system/local_folder.h"
#include "system/settings.h"

#include <errno.h>
#include <ftw.h>
#include <glib/gstdio.h>
#include <unistd.h>

enum { OPEN_FOLDERS = 8 };

static bool fail(GError **error, const char *path) {
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
                "cannot make the folder %s: %s. Set OOMTRACE_DIR to one that you may write in",
                path, g_strerror(errno));
    return false;
}

static int make_unseen_by_git(const char *path) {
    if (mkdir(path, 0777) != 0)
        return -1;
    g_file_set_contents(phrase("%s/.gitignore", path), "*\n", -1, NULL);
    return 0;
}

/* Its name is its own, so no run of the user's is ever cleared away to make room for it. */
static bool make_home(struct trial_folder *folder, GError **error) {
    static unsigned trials;
    char runs[PATH_MAX], dated[NAME_MAX];
    g_autofree char *here = g_get_current_dir();
    errno = ENAMETOOLONG;
    if (!settings_runs_folder(runs, here))
        return fail(error, "of runs");
    g_autofree char *clean = g_canonicalize_filename(runs, here);
    g_autofree char *above = g_path_get_dirname(clean);
    if (g_mkdir_with_parents(above, 0777) != 0 ||
        (make_unseen_by_git(clean) != 0 && errno != EEXIST))
        return fail(error, clean);
    settings_dated_run_name(dated, time(NULL), getpid());
    folder->home = phrase("%s/fit-%s-%u", clean, dated, ++trials);
    return make_unseen_by_git(folder->home) == 0 || fail(error, folder->home);
}

bool trial_folder_make(struct trial_folder *folder, GError **error) {
    if (!make_home(folder, error))
        return false;
    folder->recorded = folder->home;
    /* The recorder would itself turn to a local folder, but inside the sandbox that is lost. */
    if (!folder_is_local(folder->home) && local_temporary_folder()) {
        g_autofree char *local = g_build_filename(local_temporary_folder(), "fit-XXXXXX", NULL);
        if (!g_mkdtemp(local))
            return fail(error, local);
        folder->recorded = intern(local);
    }
    folder->scratch = phrase("%s/.scratch", folder->recorded);
    folder->notes = phrase("%s/notes", folder->scratch);
    return mkdir(folder->scratch, 0700) == 0 || fail(error, folder->scratch);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)remove(path);
    return 0;
}

static void remove_tree(const char *path) {
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static bool copy_files(const char *from, const char *to) {
    g_autoptr(GDir) entries = g_dir_open(from, 0, NULL);
    for (const char *name = NULL; entries && (name = g_dir_read_name(entries));) {
        g_autoptr(GMappedFile) file = g_mapped_file_new(phrase("%s/%s", from, name), false, NULL);
        if (!file ||
            !g_file_set_contents(phrase("%s/%s", to, name), g_mapped_file_get_contents(file) ?: "",
                                 (gssize)g_mapped_file_get_length(file), NULL))
            return false;
    }
    return entries;
}

const char *trial_folder_finish(const struct trial_folder *folder) {
    remove_tree(folder->scratch);
    if (folder->recorded != folder->home) {
        if (!copy_files(folder->recorded, folder->home))
            return folder->recorded;
        remove_tree(folder->recorded);
    }
    g_autoptr(GPtrArray) files = folder_entries(folder->home, "", NULL);
    if (files->len)
        return folder->home;
    remove_tree(folder->home);
    return NULL;
}
