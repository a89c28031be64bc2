#include "fit/sandbox/layer.h"

#include "fit/sandbox/files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

#define LAYER_PREFIX "oomtrace-fit-layer-"
/* Made once the layer is locked, so that a layer with this and no lock has lost its owner. */
#define PARTS "parts"
#define SHARED_MEMORY "shared-memory"

static bool is_on_local_disk(const char *folder) {
    enum { EXT4 = 0xef53, XFS = 0x58465342 };
    const uint32_t btrfs = 0x9123683e, f2fs = 0xf2f52010;
    struct statfs system;
    if (statfs(folder, &system) != 0)
        return false;
    uint32_t type = (uint32_t)system.f_type;
    /* ZFS is not among them: before 2.2 it cannot be an overlay's upper layer. */
    return type == EXT4 || type == XFS || type == btrfs || type == f2fs;
}

static void remove_abandoned(const char *parent) {
    g_autoptr(GDir) folder = g_dir_open(parent, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        if (!g_str_has_prefix(name, LAYER_PREFIX))
            continue;
        g_autofree char *path = path_join(parent, name);
        int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0)
            continue;
        struct stat status;
        if (fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
            faccessat(fd, PARTS, F_OK, 0) == 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
            tree_remove(AT_FDCWD, path);
        close(fd);
    }
}

static bool make_in(struct layer *layer, const char *parent) {
    g_autofree char *resolved = path_resolve(parent);
    g_autofree char *path = path_join(resolved, LAYER_PREFIX "XXXXXX");
    if (!g_mkdtemp(path))
        return false;
    layer->lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    flock(layer->lock, LOCK_EX);
    mkdirat(layer->lock, PARTS, 0700);
    layer->takes_overlay = is_on_local_disk(path);
    layer->path = g_steal_pointer(&path);
    /* Another machine's lock on a shared file system cannot be seen from here. */
    struct statfs system;
    enum { TMPFS = 0x01021994, OVERLAY = 0x794c7630 };
    if (layer->takes_overlay ||
        (statfs(resolved, &system) == 0 && (system.f_type == TMPFS || system.f_type == OVERLAY)))
        remove_abandoned(resolved);
    return true;
}

bool layer_make(struct layer *layer, const char *last_resort, GError **error) {
    const char *parents[] = {g_getenv("TMPDIR"), "/var/tmp", "/tmp", g_get_user_cache_dir(),
                             last_resort};
    for (int needs_disk = 1; needs_disk >= 0; needs_disk--)
        for (size_t i = 0; i < G_N_ELEMENTS(parents); i++)
            if (parents[i] && *parents[i] && (!needs_disk || is_on_local_disk(parents[i])) &&
                make_in(layer, parents[i]))
                return true;
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
                "cannot make a folder for what the program writes: %s. Name one in TMPDIR",
                g_strerror(errno));
    return false;
}

void layer_remove(const struct layer *layer) { tree_remove(AT_FDCWD, layer->path); }

void layer_note_shared_memory(const struct layer *layer, const char *name) {
    g_autofree char *note = path_join(SHARED_MEMORY, name);
    mkdirat(layer->lock, SHARED_MEMORY, 0700);
    mkdirat(layer->lock, note, 0700);
}

void layer_release_shared_memory(const struct layer *layer) {
    g_autofree char *folder = path_join(layer->path, SHARED_MEMORY);
    OWNED_PATHS notes = {0};
    folder_list(folder, SIZE_MAX, &notes);
    FOR_EACH_PATH(note, &notes) {
        g_autofree char *file = path_join("/dev/shm", path_within(note, folder));
        unlink(file);
    }
}

char *layer_add_part(const char *layer, const char *place) {
    static unsigned count;
    g_autofree char *parts = path_join(layer, PARTS);
    g_autofree char *part = g_strdup_printf("%s/%u", parts, count++);
    g_autofree char *label = path_join(part, "place"), *files = path_join(part, "files");
    mkdir(parts, 0700);
    bool is_made = mkdir(part, 0700) == 0 && symlink(place, label) == 0 && mkdir(files, 0700) == 0;
    return is_made ? g_steal_pointer(&files) : NULL;
}

char *layer_find(const char *layer, const char *path) {
    g_autofree char *folder = path_join(layer, PARTS);
    OWNED_PATHS parts = {0};
    folder_list(folder, SIZE_MAX, &parts);
    char *found = NULL;
    const char *shortest_rest = NULL;
    FOR_EACH_PATH(part, &parts) {
        g_autofree char *label = path_join(part, "place"), *files = path_join(part, "files");
        g_autofree char *place = g_file_read_link(label, NULL);
        const char *rest = place ? path_within(path, place) : NULL;
        if (rest && (!shortest_rest || rest > shortest_rest) && access(files, F_OK) == 0) {
            g_free(found);
            found = path_join(files, rest);
            shortest_rest = rest;
        }
    }
    return found;
}
