#include "diagnose/tenants.h"

#include "diagnose/phrases.h"
#include "diagnose/shortage.h"

#include <stdlib.h>

static bool is_on_lead_host(const struct scene *scene, const struct process *process) {
    return g_strcmp0(catalog_fact(process->catalog, "host"),
                     catalog_fact(scene->lead_state->process->catalog, "host")) == 0;
}

bool is_neighbour(const struct scene *scene, const struct process *process) {
    const struct trace_header *header = &process->start.header;
    return is_on_lead_host(scene, process) &&
           (header->ending == ENDING_NONE ||
            scene_time_us(scene, process, header->ended_us) >= scene->time_us);
}

static uint64_t listed_bytes(const struct usage *usage, uint32_t pid) {
    for (size_t i = 0; i < usage->holder_count; i++)
        if (usage->holders[i].pid == pid)
            return usage->holders[i].bytes;
    return 0;
}

/* NVML's list is the last word on who is there. Without it, a process that was killed unseen shows
 * only in that what it held does not fit in the unattributed memory. */
static void add_if_present(GArray *tenants, const struct holdings *lead, struct tenant tenant,
                           uint64_t *unexplained) {
    if (lead->usage->holders_offset) {
        tenant.bytes = listed_bytes(lead->usage, tenant.state->process->start.header.pid);
        if (tenant.bytes)
            g_array_append_val(tenants, tenant);
    } else if (tenant.bytes <= *unexplained && (tenant.bytes || tenant.device->contexts)) {
        *unexplained -= tenant.bytes;
        g_array_append_val(tenants, tenant);
    }
}

GArray *tenants_of(const struct scene *scene) {
    const struct holdings *lead = scene->lead;
    GArray *tenants = g_array_new(false, false, sizeof(struct tenant));
    struct tenant own = {scene->lead_state, lead, usage_footprint(lead->usage)};
    g_array_append_val(tenants, own);
    uint64_t unexplained = lead->ledger.unattributed;
    for (guint i = 0; i < scene->states->len; i++) {
        const struct process_state *state = scene->states->pdata[i];
        if (state == scene->lead_state || !is_neighbour(scene, state->process))
            continue;
        for (guint j = 0; j < state->devices->len; j++) {
            const struct holdings *device = state->devices->pdata[j];
            if (lead->card->uuid && device->card->uuid == lead->card->uuid)
                add_if_present(tenants, lead,
                               (struct tenant){state, device, usage_footprint(device->usage)},
                               &unexplained);
        }
    }
    guint unlisted = lead->usage->holders_offset ? 1 : tenants->len;
    for (guint i = 0; i < unlisted; i++)
        g_array_index(tenants, struct tenant, i).bytes +=
            MIN(unexplained / unlisted, CONTEXT_ALLOWANCE);
    return tenants;
}

static GPtrArray *traces_beside(const struct process *process) {
    g_autofree char *folder = g_path_get_dirname(process->path);
    return folder_entries(folder, TRACE_SUFFIX, NULL);
}

bool run_has_pid(const struct scene *scene, uint32_t pid) {
    for (guint i = 0; i < scene->run->processes->len; i++) {
        const struct process *process = scene->run->processes->pdata[i];
        if (process->start.header.pid == pid && is_on_lead_host(scene, process))
            return true;
    }
    g_autoptr(GPtrArray) traces = traces_beside(scene->lead_state->process);
    for (guint i = 0; i < traces->len; i++)
        if (g_str_has_suffix(traces->pdata[i], phrase("-%u%s", pid, TRACE_SUFFIX)))
            return true;
    return false;
}

bool scene_lacks_ranks(const struct scene *scene) {
    const struct process *process = scene->lead_state->process;
    g_autoptr(GPtrArray) traces = traces_beside(process);
    unsigned long ranks = strtoul(catalog_fact(process->catalog, "WORLD_SIZE") ?: "", NULL, 10);
    return traces->len > scene->states->len || (ranks > 1 && scene->states->len == 1);
}
