#include "fit/sandbox/ownership.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { ENTRIES_NEAR_TOP = 300, ENTRIES_IN_LIKELY_PLACE = 4000, UNMAPPED_ID = 65534 };

struct overlay {
    const char *place, *upper;
    uint64_t *copy_allowance;
};

void ownership_imitate(const char *real, const char *copy) {
    struct stat status;
    if (stat(real, &status) != 0)
        return;
    mode_t mode = status.st_mode & ALLPERMS;
    if (status.st_uid == UNMAPPED_ID || chown(copy, status.st_uid, status.st_gid) != 0)
        mode = (mode & ~S_IRWXU) | (access(real, R_OK) ? 0 : S_IRUSR) |
               (access(real, W_OK) ? 0 : S_IWUSR) | (access(real, X_OK) ? 0 : S_IXUSR);
    chmod(copy, mode);
    utimensat(AT_FDCWD, copy, (struct timespec[]){status.st_atim, status.st_mtim}, 0);
}

static bool is_foreign(const char *path, mode_t type) {
    struct stat status;
    return lstat(path, &status) == 0 && (status.st_mode & S_IFMT) == type &&
           (status.st_uid == UNMAPPED_ID || status.st_gid == UNMAPPED_ID);
}

static char *in_upper(const struct overlay *overlay, const char *path) {
    return path_join(overlay->upper, path_within(path, overlay->place));
}

static void make_folder(const struct overlay *overlay, const char *folder) {
    g_autofree char *copy = in_upper(overlay, folder), *parent = g_path_get_dirname(folder);
    if (access(copy, F_OK) == 0 || strcmp(folder, overlay->place) == 0)
        return;
    make_folder(overlay, parent);
    if (mkdir(copy, 0700) == 0)
        ownership_imitate(folder, copy);
}

static void open_way_to(const struct overlay *overlay, const char *path) {
    if (strcmp(path, overlay->place) == 0)
        return;
    g_autofree char *parent = g_path_get_dirname(path);
    if (is_foreign(path, S_IFDIR))
        make_folder(overlay, path);
    else
        open_way_to(overlay, parent);
}

static void open_way_to_folders(const char *folder, const struct paths *entries, void *overlay) {
    struct stat status;
    FOR_EACH_PATH(entry, entries)
        if (access(entry, W_OK) == 0 && lstat(entry, &status) == 0 && S_ISDIR(status.st_mode))
            open_way_to(overlay, entry);
}

static void copy_foreign(const struct overlay *overlay, const char *file) {
    if (!is_foreign(file, S_IFREG) || access(file, W_OK) != 0)
        return;
    g_autofree char *copy = in_upper(overlay, file), *folder = g_path_get_dirname(file);
    make_folder(overlay, folder);
    file_copy_if_small(file, copy, overlay->copy_allowance);
}

static void open_way_to_all(const char *folder, const struct paths *entries, void *overlay) {
    open_way_to_folders(folder, entries, overlay);
    FOR_EACH_PATH(entry, entries)
        copy_foreign(overlay, entry);
}

static void prepare_places(struct overlay *overlay, const struct paths *places,
                           size_t most_entries) {
    FOR_EACH_PATH(place, places)
        if (path_within(place, overlay->place)) {
            open_way_to(overlay, place);
            copy_foreign(overlay, place);
            folder_walk(place, most_entries, open_way_to_all, overlay);
        } else if (path_within(overlay->place, place) && access(overlay->place, W_OK) == 0) {
            folder_walk(overlay->place, ENTRIES_NEAR_TOP, open_way_to_all, overlay);
        }
}

void ownership_prepare(const struct plan *plan, const char *place, const char *upper,
                       uint64_t *copy_allowance) {
    struct overlay overlay = {place, upper, copy_allowance};
    prepare_places(&overlay, &plan->likely_places, ENTRIES_IN_LIKELY_PLACE);
    prepare_places(&overlay, &plan->named_places, ENTRIES_NEAR_TOP);
    folder_walk(place, ENTRIES_NEAR_TOP, open_way_to_folders, &overlay);
}
