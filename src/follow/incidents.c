#include "follow/incidents.h"

#include "base/sort.h"
#include "words/phrases.h"

static void incident_clear(void *element) {
    struct incident *incident = element;
    g_free(incident->run);
    g_free(incident->host);
    g_free(incident->rank);
    g_free(incident->place);
}

GArray *incidents_new(void) {
    GArray *incidents = g_array_new(false, false, sizeof(struct incident));
    g_array_set_clear_func(incidents, incident_clear);
    return incidents;
}

/* It copies the texts. */
static void add(GArray *incidents, struct incident incident) {
    incident.run = g_strdup(incident.run);
    incident.host = g_strdup(incident.host);
    incident.rank = g_strdup(incident.rank);
    incident.place = g_strdup(incident.place);
    g_array_append_val(incidents, incident);
}

static void keep_latest(GArray *incidents) {
    SORT_BY(struct incident, wall_us, ascending, incidents);
    if (incidents->len > MOST_INCIDENTS)
        g_array_remove_range(incidents, 0, incidents->len - MOST_INCIDENTS);
}

void incidents_add_all(GArray *incidents, const GArray *more) {
    FOR_EACH(const struct incident, incident, more)
        add(incidents, *incident);
    keep_latest(incidents);
}

char *run_name_of(const struct process *process) {
    g_autofree char *path = g_canonicalize_filename(catalog_home_path(process->catalog), NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    return g_path_get_basename(folder);
}

static void add_from(GArray *incidents, const struct process *process, uint64_t time_us,
                     struct trace_site site, struct incident incident) {
    g_autofree char *run = run_name_of(process);
    incident.run = run;
    incident.wall_us = process_wall_us(process, time_us);
    incident.pid = process->header.pid;
    incident.host = (char *)catalog_fact(process->catalog, "host");
    incident.rank = (char *)process_rank(process);
    incident.place = (char *)phrase_site(process->catalog, site);
    for (guint i = incidents->len; i-- > 0;) {
        const struct incident *known = &g_array_index(incidents, struct incident, i);
        if (known->wall_us == incident.wall_us && known->error == incident.error)
            g_array_remove_index(incidents, i);
    }
    add(incidents, incident);
}

uint64_t incidents_update(GArray *incidents, const struct process *process,
                          const struct filter *filter) {
    STRINGS_SCOPE;
    /* What the trace still tells in full is judged anew, and may turn out to be no failure. */
    uint64_t detail_from_us = process_wall_us(process, process->dropped_until_us), count = 0;
    while (incidents->len &&
           g_array_index(incidents, struct incident, incidents->len - 1).wall_us >= detail_from_us)
        g_array_remove_index(incidents, incidents->len - 1);

    for (guint i = process->refusals->len; i-- > 0;) {
        const struct refusal *refusal = process->refusals->pdata[i];
        int where = refusal->memory == MEMORY_PINNED ? ON_HOST : refusal->origin.device;
        if (refusal_is_failure(refusal) && filter_passes_where(filter, process, where) &&
            count++ < MOST_INCIDENTS)
            add_from(incidents, process, refusal->time_us, refusal->site,
                     (struct incident){.where = where,
                                       .memory = refusal->memory,
                                       .bytes = refusal->bytes,
                                       .survived = refusal->survived});
    }
    const struct sticky_error *sticky = &process->sticky;
    if (sticky->status)
        add_from(incidents, process, sticky->time_us, sticky->site,
                 (struct incident){.where = sticky->origin.device, .error = sticky->status});
    keep_latest(incidents);
    return count + process->dropped_failures;
}
