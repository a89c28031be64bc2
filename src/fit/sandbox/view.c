#include "fit/sandbox/view.h"

#include "fit/sandbox/ownership.h"
#include "fit/sandbox/reports.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { MOST_ENTRIES_TO_SPLIT = 5000 };

struct view {
    const struct plan *plan;
    const char *layer; /* takes the parts that are made next */
    char *root;
    bool is_machines_root; /* so overlays may use trusted attributes, and rename folders */
    uint64_t copy_allowance;
    int overlays, overlay_error;
};

static void show(struct view *view, const char *path, bool is_there);

static void require(const struct view *view, bool worked, const char *step) {
    report_unless(worked, view->plan->channel, step);
}

static bool bind_at(const struct view *view, const char *source, const char *path) {
    g_autofree char *target = path_join(view->root, path);
    return mount(source, target, NULL, MS_BIND | MS_REC, NULL) == 0;
}

static bool remount_read_only(const char *target) {
    struct statvfs system;
    if (statvfs(target, &system) != 0)
        return true; /* the program cannot reach it either */
    unsigned long locked = system.f_flag & (MS_NOSUID | MS_NODEV | MS_NOEXEC);
    return mount(NULL, target, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | locked, NULL) == 0 ||
           errno == EINVAL; /* a mount that a later one hides */
}

static bool make_read_only(const struct view *view, const char *path) {
    enum { MOUNT_SETATTR = 442, RECURSIVE = 0x8000, READ_ONLY = 1 };
    g_autofree char *target = path_join(view->root, path);
    uint64_t attributes[4] = {READ_ONLY};
    if (syscall(MOUNT_SETATTR, AT_FDCWD, target, RECURSIVE, attributes, sizeof attributes) == 0)
        return true;
    /* Before Linux 5.12, one at a time. */
    bool worked = remount_read_only(target);
    FOR_EACH_PATH(point, &view->plan->mounts)
        if (path_within(point, path)) {
            g_autofree char *nested = path_join(view->root, point);
            worked &= remount_read_only(nested);
        }
    return worked;
}

static void bind_read_only(const struct view *view, const char *path) {
    if (bind_at(view, path, path))
        require(view, make_read_only(view, path), "making a mount read-only");
}

static bool mount_overlay(struct view *view, const char *path, const char *upper) {
    g_autofree char *part = g_path_get_dirname(upper), *work = path_join(part, "work");
    g_autofree char *target = path_join(view->root, path);
    mkdir(work, 0700);
    /* By descriptor, since commas and colons in a path would be taken for syntax. */
    int folders[] = {open(path, O_PATH), open(upper, O_PATH), open(work, O_PATH)};
    /* Without `volatile`, of Linux 5.10, the unmount waits until the whole disk is synced. */
    const char *choices[] = {view->is_machines_root ? ",redirect_dir=on,index=off,volatile"
                                                    : ",userxattr,index=off,volatile",
                             ""};
    bool is_mounted = false;
    for (size_t i = 0; i < G_N_ELEMENTS(choices) && !is_mounted; i++) {
        g_autofree char *options = g_strdup_printf(
            "lowerdir=/proc/self/fd/%d,upperdir=/proc/self/fd/%d,workdir=/proc/self/fd/%d%s",
            folders[0], folders[1], folders[2], choices[i]);
        is_mounted = mount("overlay", target, "overlay", MS_NODEV, options) == 0;
        view->overlay_error = errno;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
        close(folders[i]);
    view->overlays += is_mounted;
    return is_mounted;
}

static bool lay_overlay(struct view *view, const char *path) {
    g_autofree char *upper = layer_add_part(view->layer, path);
    require(view, upper, "making a folder in the layer");
    ownership_imitate(path, upper);
    if ((view->plan->namespaces & CLONE_NEWUSER) || !view->is_machines_root)
        ownership_prepare(view->plan, path, upper, &view->copy_allowance);
    if (mount_overlay(view, path, upper))
        return true;
    tree_remove(AT_FDCWD, upper);
    return false;
}

/* Those mounts beneath a folder that are not beneath another of them. */
static void list_nested_mounts(const struct view *view, const char *folder, struct paths *nested) {
    FOR_EACH_PATH(point, &view->plan->mounts) {
        bool is_nearest = strcmp(point, folder) != 0 && path_within(point, folder);
        FOR_EACH_PATH(other, &view->plan->mounts) {
            if (!is_nearest)
                break;
            is_nearest =
                other == point || strlen(other) <= strlen(folder) || !path_within(point, other);
        }
        if (is_nearest)
            paths_add(nested, point);
    }
}

/* For a folder that cannot be listed: its entries that lead to known places. */
static void add_ways_to(const struct paths *places, const char *folder, struct paths *entries) {
    FOR_EACH_PATH(place, places) {
        const char *rest = path_within(place, folder);
        if (rest && *rest) {
            g_autofree char *entry = g_strndup(place, strchrnul(rest, '/') - place);
            paths_add(entries, entry);
        }
    }
}

/* Puts a folder of the layer, with the same entries, in the place of a real one. */
static bool rebuild_folder(struct view *view, const char *folder, const struct paths *entries) {
    g_autofree char *copy = layer_add_part(view->layer, folder);
    if (!copy || !bind_at(view, copy, folder))
        return false;
    FOR_EACH_PATH(entry, entries) {
        g_autofree char *stand_in = path_join(copy, path_within(entry, folder));
        struct stat status;
        if (strcmp(entry, view->plan->layer.path) == 0 || lstat(entry, &status) != 0)
            continue;
        if (S_ISLNK(status.st_mode))
            link_copy(entry, stand_in);
        else if (S_ISDIR(status.st_mode) && mkdir(stand_in, 0700) == 0)
            show(view, entry, false);
        else if (S_ISREG(status.st_mode) &&
                 !file_copy_if_small(entry, stand_in, &view->copy_allowance) &&
                 file_write(stand_in, O_CREAT, ""))
            bind_read_only(view, entry);
    }
    ownership_imitate(folder, copy);
    return true;
}

/* In a user namespace, an overlay must not uncover what a mount hides. So a folder with a mount
 * beneath it takes none, and its entries get one each. */
static void split_folder(struct view *view, const char *folder) {
    OWNED_PATHS entries = {0};
    bool is_writable = access(folder, W_OK) == 0;
    if (!folder_list(folder, MOST_ENTRIES_TO_SPLIT, &entries)) {
        paths_clear(&entries);
        add_ways_to(&view->plan->mounts, folder, &entries);
        add_ways_to(&view->plan->likely_places, folder, &entries);
        add_ways_to(&view->plan->named_places, folder, &entries);
    } else if (is_writable && rebuild_folder(view, folder, &entries)) {
        return;
    }
    if (is_writable)
        report_send(view->plan->channel, REPORT_READ_ONLY, 0, folder);
    FOR_EACH_PATH(entry, &entries)
        show(view, entry, true);
}

static bool holds_files(const char *folder) {
    enum { AUTOFS = 0x187, PROC = 0x9fa0, SYSFS = 0x62656572 };
    struct statfs system;
    return statfs(folder, &system) == 0 && system.f_type != AUTOFS && system.f_type != PROC &&
           system.f_type != SYSFS && !(system.f_flags & ST_RDONLY);
}

static void show_folder(struct view *view, const char *folder, bool is_there) {
    OWNED_PATHS nested = {0};
    list_nested_mounts(view, folder, &nested);
    bool wants_overlay = holds_files(folder);
    bool needs_split = nested.count && (view->plan->namespaces & CLONE_NEWUSER);
    bool has_overlay = wants_overlay && !needs_split && lay_overlay(view, folder);
    if (!has_overlay && !is_there)
        bind_read_only(view, folder);
    if (wants_overlay && !has_overlay && nested.count) {
        split_folder(view, folder);
        return;
    }
    if (wants_overlay && !has_overlay && access(folder, W_OK) == 0)
        report_send(view->plan->channel, REPORT_READ_ONLY, 0, folder);
    FOR_EACH_PATH(point, &nested)
        show(view, point, !has_overlay);
}

static void show_file(struct view *view, const char *file, bool is_there) {
    if (access(file, W_OK) == 0) {
        g_autofree char *part = layer_add_part(view->layer, file);
        g_autofree char *copy = part ? path_join(part, "copy") : NULL;
        if (copy && file_copy_if_small(file, copy, &view->copy_allowance) &&
            bind_at(view, copy, file))
            return;
    }
    if (!is_there)
        bind_read_only(view, file);
}

/* `is_there` says that the view already has the real thing, read-only. */
static void show(struct view *view, const char *path, bool is_there) {
    struct stat status;
    bool is_made_apart = path_within(path, "/proc") || path_within(path, "/sys") ||
                         (path_within(path, "/dev") && !path_within(path, "/dev/shm"));
    if (is_made_apart || path_within(path, view->plan->layer.path) ||
        fstatat(AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) != 0)
        return;
    if (S_ISDIR(status.st_mode))
        show_folder(view, path, is_there);
    else if (S_ISREG(status.st_mode))
        show_file(view, path, is_there);
    else if (!S_ISLNK(status.st_mode) && is_there)
        bind_at(view, "/dev/null", path); /* a daemon's socket or FIFO works though read-only */
}

static bool mount_new(const struct view *view, const char *type, const char *path,
                      const char *options) {
    g_autofree char *target = path_join(view->root, path);
    mkdir(target, 0755);
    unsigned long flags = MS_NOSUID | (strcmp(type, "proc") == 0 ? MS_NODEV | MS_NOEXEC : 0);
    return mount(type, target, type, flags, options) == 0;
}

static void make_shared_memory(struct view *view) {
    g_autofree char *memory = path_join(view->layer, "memory");
    require(view, mount_new(view, "tmpfs", "/dev/shm", "mode=1777"), "mounting /dev/shm");
    struct stat status;
    if (lstat("/dev/shm", &status) != 0 || !S_ISDIR(status.st_mode) || mkdir(memory, 0700) != 0 ||
        mount("tmpfs", memory, "tmpfs", 0, NULL) != 0)
        return;
    /* People keep data sets there, and loaders' batches must not go to the disk. */
    const char *disk = view->layer;
    int overlays = view->overlays;
    view->layer = memory;
    show(view, "/dev/shm", false);
    view->layer = disk;
    view->overlays = overlays;
}

static void make_devices(struct view *view) {
    require(view, mount_new(view, "tmpfs", "/dev", "mode=755"), "mounting /dev");
    const char *devices[] = {HARMLESS_DEVICES};
    for (size_t i = 0; i < G_N_ELEMENTS(devices); i++) {
        g_autofree char *device = path_join("/dev", devices[i]);
        g_autofree char *target = path_join(view->root, device);
        if (access(device, F_OK) == 0 && file_write(target, O_CREAT, ""))
            bind_read_only(view, device);
    }
    const char *links[][2] = {{"/dev/fd", "/proc/self/fd"},
                              {"/dev/stdin", "fd/0"},
                              {"/dev/stdout", "fd/1"},
                              {"/dev/stderr", "fd/2"},
                              {"/dev/ptmx", "pts/ptmx"}};
    for (size_t i = 0; i < G_N_ELEMENTS(links); i++) {
        g_autofree char *link = path_join(view->root, links[i][0]);
        require(view, symlink(links[i][1], link) == 0, "making links in /dev");
    }
    mount_new(view, "devpts", "/dev/pts", "newinstance,ptmxmode=666");
    make_shared_memory(view);
}

static void make_kernel_folders(const struct view *view) {
    bind_read_only(view, "/sys");
    if (!(view->plan->namespaces & CLONE_NEWPID)) {
        bind_read_only(view, "/proc");
        return;
    }
    require(view, mount_new(view, "proc", "/proc", NULL), "mounting /proc");
    bind_read_only(view, "/proc/sys");
    bind_read_only(view, "/proc/sysrq-trigger");
}

/* An overlay cuts off the sockets beneath it. */
static void keep_name_services(const struct view *view) {
    const char *sockets[] = {USER_NAME_SERVICES};
    for (size_t i = 0; i < G_N_ELEMENTS(sockets); i++)
        bind_read_only(view, sockets[i]);
}

static void replace_hosts(const struct view *view) {
    g_autofree char *copy = path_join(view->layer, "hosts"), *real = path_resolve("/etc/hosts");
    if (file_write(copy, O_CREAT, view->plan->hosts))
        bind_at(view, copy, real);
}

static bool is_in_first_user_namespace(void) {
    const ino_t first = 0xeffffffd; /* the kernel's fixed number for it */
    struct stat status;
    return stat("/proc/self/ns/user", &status) != 0 || status.st_ino == first;
}

int view_enter(const struct plan *plan) {
    struct view view = {.plan = plan,
                        .layer = plan->layer.path,
                        .root = path_join(plan->layer.path, "root"),
                        .is_machines_root = is_in_first_user_namespace(),
                        .copy_allowance = COPY_ALLOWANCE};
    /* Private both ways: a mount that arrived later would be writable. */
    require(&view, mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0, "mounting");
    if (!plan->layer.takes_overlay)
        require(&view, mount("tmpfs", view.layer, "tmpfs", 0, "mode=700") == 0, "mounting a tmpfs");
    int layer = open(view.layer, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    mkdir(view.root, 0700);

    show(&view, "/", false);
    errno = view.overlay_error;
    require(&view, view.overlays, "mounting an overlay");
    make_devices(&view);
    make_kernel_folders(&view);
    keep_name_services(&view);
    if (!plan->allow_network)
        replace_hosts(&view);
    require(&view, bind_at(&view, plan->kept_folder, plan->kept_folder),
            "mounting the trace's folder");

    require(&view,
            chdir(view.root) == 0 && syscall(SYS_pivot_root, ".", ".") == 0 &&
                umount2(".", MNT_DETACH) == 0,
            "changing the root");
    g_free(view.root);
    return layer;
}
