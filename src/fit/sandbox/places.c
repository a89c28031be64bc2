#include "fit/sandbox/places.h"

#include "fit/sandbox/environment.h"

#include <string.h>
#include <unistd.h>

static void add_resolved(struct paths *places, const char *path) {
    /* With the slash, this also sets off an automount, which the trial could not. */
    g_autofree char *inside = g_strconcat(path, "/", NULL);
    (void)!access(inside, F_OK);
    g_autofree char *resolved = path_resolve(path);
    if (strcmp(resolved, "/") != 0)
        paths_add(places, resolved);
}

static const char *after_equals(const char *word) {
    const char *equals = strchr(word, '=');
    return equals ? equals + 1 : word;
}

static bool read_mounts(struct paths *mounts) {
    enum { POINT = 4 };
    g_autofree char *table = NULL;
    if (!g_file_get_contents("/proc/self/mountinfo", &table, NULL, NULL))
        return false;
    g_auto(GStrv) lines = g_strsplit(table, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, " ", POINT + 2);
        if (g_strv_length(fields) > POINT) {
            g_autofree char *point = g_strcompress(fields[POINT]);
            paths_add(mounts, point);
        }
    }
    return true;
}

bool places_find(struct plan *plan) {
    paths_add(&plan->likely_places, plan->folder);
    for (char **word = plan->command + 1; *word; word++)
        if (strchr(*word, '/') && strlen(*word) < PATH_MAX)
            add_resolved(&plan->likely_places, after_equals(*word));
    environment_caches(plan->environment, &plan->likely_places);
    for (char **entry = plan->environment; *entry; entry++)
        if (after_equals(*entry)[0] == '/' && !strchr(*entry, ':'))
            add_resolved(&plan->named_places, after_equals(*entry));
    add_resolved(&plan->named_places, "/var/tmp");
    return read_mounts(&plan->mounts);
}
