#include "fit/sandbox/journal.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static char *journal_path(const struct plan *plan) {
    return path_join(plan->kept_folder, ".sandbox-journal");
}

void journal_open(struct plan *plan) {
    g_autofree char *path = journal_path(plan);
    file_write(path, O_CREAT | O_TRUNC, "");
    plan->environment = g_environ_setenv(plan->environment, "OOMTRACE_FIT_JOURNAL", path, true);
}

/* An entry is a kind, a stamp and a path, with a space between and a NUL after. */
static void take_entry(struct journal *journal, const char *entry, const char *shadow) {
    g_auto(GStrv) fields = g_strsplit(entry, " ", 3);
    if (g_strv_length(fields) != 3)
        return;
    journal->lacked_network |= strcmp(fields[0], "lacked-network") == 0;
    journal->was_refused |= strcmp(fields[0], "refused") == 0;
    const char *shadowed = shadow ? path_within(fields[2], shadow) : NULL;
    if (strcmp(fields[0], "download") == 0)
        g_hash_table_insert(journal->downloads, path_join("/", shadowed ? shadowed : fields[2]),
                            g_strdup(fields[1]));
}

struct journal journal_read(const struct plan *plan) {
    struct journal journal = {.downloads =
                                  g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    g_autofree char *path = journal_path(plan), *entries = NULL;
    gsize length = 0;
    g_file_get_contents(path, &entries, &length, NULL);
    for (gsize at = 0; at < length; at += strlen(entries + at) + 1)
        take_entry(&journal, entries + at, plan->shadow);
    return journal;
}

bool journal_vouches_for(const struct journal *journal, const char *path,
                         const struct stat *status) {
    g_autofree char *stamp = g_strdup_printf("%ld@%ld%09ld", status->st_size,
                                             status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
    return g_strcmp0(g_hash_table_lookup(journal->downloads, path), stamp) == 0;
}

void journal_remove(const struct plan *plan) {
    g_autofree char *path = journal_path(plan);
    unlink(path);
}
