#include "fit/sandbox/downloads.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { SHA1_DIGITS = 40, SHA256_DIGITS = 64, MOST_ENTRIES = 1 << 22 };

struct keeping {
    const char *layer;
    const struct journal *journal;
    struct downloads result;
};

/* A model or data set in Hugging Face's cache. */
struct repository {
    struct keeping *keeping;
    const char *real, *written;
};

static bool is_there(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0;
}

static bool is_hash(const char *text) {
    size_t digits = strspn(text, "0123456789abcdef");
    return !text[digits] && (digits == SHA1_DIGITS || digits == SHA256_DIGITS);
}

static void make_parents(const char *path) {
    g_autofree char *parent = g_path_get_dirname(path);
    g_mkdir_with_parents(parent, 0777);
}

static bool has_room(const char *path, uint64_t bytes) {
    g_autofree char *parent = g_path_get_dirname(path);
    struct statvfs system;
    return statvfs(parent, &system) == 0 &&
           (uint64_t)system.f_bavail * system.f_frsize > bytes + bytes / 8;
}

/* The file appears whole or not at all, and link, unlike rename, never replaces one. */
static bool add_file(const char *written, const char *real, uint64_t bytes) {
    make_parents(real);
    if (link(written, real) == 0)
        return true;
    g_autofree char *partial = g_strdup_printf("%s.%d.incomplete", real, getpid());
    if (is_there(real) || !has_room(real, bytes) || !file_copy(written, partial))
        return false;
    /* Some file systems have no links. */
    bool is_added = link(partial, real) == 0 || (!is_there(real) && rename(partial, real) == 0);
    unlink(partial);
    return is_added;
}

/* The hub names a blob by its SHA-256, or by git's SHA-1. */
static bool matches_its_name(const char *blob, uint64_t bytes) {
    const char *name = strrchr(blob, '/') + 1;
    int fd = is_hash(name) ? open(blob, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    bool is_gits = strlen(name) == SHA1_DIGITS;
    g_autoptr(GChecksum) sum = g_checksum_new(is_gits ? G_CHECKSUM_SHA1 : G_CHECKSUM_SHA256);
    guchar buffer[1 << 16];
    if (is_gits)
        g_checksum_update(sum, buffer, sprintf((char *)buffer, "blob %lu", bytes) + 1);
    for (ssize_t count; (count = read(fd, buffer, sizeof buffer)) > 0;)
        g_checksum_update(sum, buffer, count);
    close(fd);
    return strcmp(g_checksum_get_string(sum), name) == 0;
}

static void keep_download(struct keeping *keeping, const char *written, const char *real) {
    struct stat status;
    if (is_there(real) || lstat(written, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    bool is_download = journal_vouches_for(keeping->journal, real, &status) ||
                       matches_its_name(written, status.st_size);
    if (is_download && add_file(written, real, status.st_size)) {
        keeping->result.kept++;
        keeping->result.kept_bytes += status.st_size;
    }
}

static char *real_path(const struct repository *repository, const char *written) {
    return path_join(repository->real, path_within(written, repository->written));
}

static void keep_blobs(const char *folder, const struct paths *entries, void *data) {
    const struct repository *repository = data;
    FOR_EACH_PATH(entry, entries) {
        g_autofree char *real = real_path(repository, entry);
        keep_download(repository->keeping, entry, real);
    }
}

/* A snapshot is links to blobs. A file in it is the program's own. */
static void keep_snapshots(const char *folder, const struct paths *entries, void *data) {
    const struct repository *repository = data;
    g_autofree char *real_folder = real_path(repository, folder);
    g_autofree char *blobs = path_join(repository->real, "blobs");
    FOR_EACH_PATH(entry, entries) {
        g_autofree char *target = g_file_read_link(entry, NULL);
        if (!target || target[0] == '/')
            continue;
        g_autofree char *blob = g_canonicalize_filename(target, real_folder);
        g_autofree char *real = real_path(repository, entry);
        if (path_within(blob, blobs) && g_file_test(blob, G_FILE_TEST_IS_REGULAR)) {
            make_parents(real);
            link_copy(entry, real);
        }
    }
}

static bool has_snapshot(const struct repository *repository, const char *commit) {
    g_autofree char *snapshot = g_build_filename(repository->real, "snapshots", commit, NULL);
    return is_hash(commit) && is_there(snapshot);
}

/* Without these, the cache cannot answer offline: which commit a branch is at, which files a commit
 * has, and which it lacks. */
static bool is_record(const struct repository *repository, const char *written, uint64_t bytes) {
    const char *name = path_within(written, repository->written);
    g_autofree char *commit = NULL;
    if (path_within(name, "refs") && bytes <= SHA256_DIGITS)
        g_file_get_contents(written, &commit, NULL, NULL);
    else if (path_within(name, "trees") && g_str_has_suffix(name, ".json"))
        commit = g_strndup(name + strlen("trees/"), strlen(name) - strlen("trees/.json"));
    else if (path_within(name, ".no_exist") && bytes == 0)
        commit = g_strndup(name + strlen(".no_exist/"), strcspn(name + strlen(".no_exist/"), "/"));
    return commit && has_snapshot(repository, commit);
}

static void keep_records(const char *folder, const struct paths *entries, void *data) {
    const struct repository *repository = data;
    struct stat status;
    FOR_EACH_PATH(entry, entries) {
        g_autofree char *real = real_path(repository, entry);
        if (lstat(entry, &status) == 0 && S_ISREG(status.st_mode) &&
            is_record(repository, entry, status.st_size))
            add_file(entry, real, status.st_size);
    }
}

static void keep_repository(struct keeping *keeping, const char *real) {
    g_autofree char *written = layer_find(keeping->layer, real);
    if (!written || g_file_test(written, G_FILE_TEST_IS_SYMLINK))
        return;
    struct repository repository = {keeping, real, written};
    g_autofree char *blobs = path_join(written, "blobs");
    g_autofree char *snapshots = path_join(written, "snapshots");
    folder_walk(blobs, MOST_ENTRIES, keep_blobs, &repository);
    folder_walk(snapshots, MOST_ENTRIES, keep_snapshots, &repository);
    folder_walk(written, MOST_ENTRIES, keep_records, &repository);
}

/* Those in the usual cache, and any that the program fetched into a `cache_dir` of its own. */
static void list_repositories(const struct keeping *keeping, const char *cache,
                              struct paths *repositories) {
    g_autofree char *written = layer_find(keeping->layer, cache);
    OWNED_PATHS entries = {0};
    if (written)
        folder_list(written, SIZE_MAX, &entries);
    FOR_EACH_PATH(entry, &entries) {
        g_autofree char *real = path_join(cache, path_within(entry, written));
        paths_add(repositories, real);
    }
    g_autoptr(GList) downloads = g_hash_table_get_keys(keeping->journal->downloads);
    for (const GList *download = downloads; download; download = download->next)
        if (g_regex_match_simple("/[a-z]+s--[^/]+/blobs/[^/]+$", download->data, G_REGEX_RAW, 0)) {
            g_autofree char *blobs = g_path_get_dirname(download->data);
            g_autofree char *real = g_path_get_dirname(blobs);
            paths_add(repositories, real);
        }
}

struct downloads downloads_keep(const struct plan *plan, const char *layer,
                                const struct journal *journal) {
    struct keeping keeping = {.layer = layer, .journal = journal};
    OWNED_PATHS repositories = {0};
    list_repositories(&keeping, plan->hub_cache, &repositories);
    FOR_EACH_PATH(repository, &repositories)
        keep_repository(&keeping, repository);

    g_autoptr(GList) downloads = g_hash_table_get_keys(journal->downloads);
    for (const GList *download = downloads; download; download = download->next) {
        const char *real = download->data;
        g_autofree char *written = layer_find(layer, real);
        if (written && path_within(real, plan->torch_cache))
            keep_download(&keeping, written, real);
        keeping.result.lost += !is_there(real);
    }
    return keeping.result;
}
