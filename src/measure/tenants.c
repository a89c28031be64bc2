#include "measure/tenants.h"

#include "base/phrase.h"
#include "measure/thresholds.h"

#include <stdlib.h>
#include <string.h>

static bool has_same_host_name(const struct analysis *analysis, const struct process *process) {
    return g_strcmp0(catalog_fact(process->catalog, "host"),
                     catalog_fact(analysis->catalog, "host")) == 0;
}

/* Each container has a host name of its own, but the boot ID is the kernel's. */
static bool is_on_same_machine(const struct analysis *analysis, const struct process *process) {
    const char *own = catalog_fact(process->catalog, "identity");
    const char *subject = catalog_fact(analysis->catalog, "identity");
    return has_same_host_name(analysis, process) ||
           (own && subject && strncmp(own, subject, strcspn(subject, "/") + 1) == 0);
}

bool is_neighbour(const struct analysis *analysis, const struct process *process) {
    const struct trace_header *header = &process->header;
    return is_on_same_machine(analysis, process) &&
           (header->ending == ENDING_NONE ||
            scene_time_us(analysis->scene, process, header->ended_us) >= analysis->scene->time_us);
}

/* The pids that a process may have in the subject's list. Another container's own mean nothing. */
static GArray *pids_of(const struct analysis *analysis, const struct process *process) {
    GArray *pids = listing_pids_of(&analysis->device->listing, process);
    bool is_comparable = analysis->device->listing.has_host_pids
                             ? is_on_same_machine(analysis, process)
                             : has_same_host_name(analysis, process);
    return is_comparable ? pids : g_array_set_size(pids, 0);
}

static bool has_pid(const GArray *pids, uint32_t pid) {
    for (guint i = 0; i < pids->len; i++)
        if (g_array_index(pids, uint32_t, i) == pid)
            return true;
    return false;
}

static bool has_trace_beside(const struct analysis *analysis, uint32_t pid) {
    const GPtrArray *traces = run_traces_beside(analysis->scene->run, analysis->process);
    for (guint i = 0; i < traces->len; i++)
        if (g_str_has_suffix(traces->pdata[i], phrase("-%u%s", pid, TRACE_SUFFIX)))
            return true;
    return false;
}

enum kinship kinship_of(const struct analysis *analysis, uint32_t pid) {
    bool is_doubtful = false;
    FOR_EACH(const struct process, process, analysis->scene->run->processes) {
        g_autoptr(GArray) pids = pids_of(analysis, process);
        if (pids->len == 1 && has_pid(pids, pid))
            return OF_THIS_RUN;
        is_doubtful |= pids->len ? has_pid(pids, pid) : is_neighbour(analysis, process);
    }
    if (!analysis->device->listing.has_host_pids && has_trace_beside(analysis, pid))
        return OF_THIS_RUN;
    /* A file's name has the pid that its process knew, which may not be the one that is listed. */
    bool has_other_pids = catalog_fact(analysis->catalog, "nvml_pids");
    return is_doubtful || (has_other_pids && lacks_ranks(analysis)) ? DOUBTFUL : STRANGER;
}

uint64_t ownerless_bytes(const struct analysis *analysis) {
    const struct inventory *device = analysis->device;
    uint64_t doubtful = 0;
    for (size_t i = 0; i < device->usage->listed_count; i++)
        if (kinship_of(analysis, device->usage->listed[i].pid) == DOUBTFUL)
            doubtful += device->usage->listed[i].bytes;
    if (device->ledger.other_processes == UNKNOWN_BYTES)
        return device->ledger.unattributed;
    return device->ledger.unattributed + MIN(doubtful, device->ledger.other_processes);
}

static uint64_t listed_bytes(const struct usage *usage, uint32_t pid) {
    for (size_t i = 0; i < usage->listed_count; i++)
        if (usage->listed[i].pid == pid)
            return usage->listed[i].bytes;
    return 0;
}

/* The pid of an entry that is this process's alone, or 0. Clients of MPS may share the server's. */
static uint32_t sole_pid_of(const struct analysis *analysis, const struct process *process) {
    g_autoptr(GArray) pids = pids_of(analysis, process);
    g_autoptr(GArray) own = pids_of(analysis, analysis->process);
    uint32_t pid = pids->len == 1 ? g_array_index(pids, uint32_t, 0) : 0;
    return has_pid(own, pid) ? 0 : pid;
}

/* A whole list is the last word on a process that would be known in it. Otherwise, one that was
 * killed unseen shows only in that what it held does not fit in the ownerless memory. */
static void add_if_present(const struct analysis *analysis, GArray *tenants, struct tenant tenant,
                           uint64_t *unexplained) {
    uint32_t pid = sole_pid_of(analysis, tenant.state->process);
    uint64_t listed = pid ? listed_bytes(analysis->device->usage, pid) : 0;
    if (listed) {
        tenant.bytes = listed;
        tenant.is_listed = true;
        g_array_append_val(tenants, tenant);
    } else if ((!pid || analysis->device->listing.is_partial) && tenant.bytes <= *unexplained &&
               (tenant.bytes || tenant.device->contexts)) {
        *unexplained -= tenant.bytes;
        g_array_append_val(tenants, tenant);
    }
}

static void share_out_contexts(GArray *tenants, uint64_t unexplained) {
    guint unlisted = 0;
    for (guint i = 0; i < tenants->len; i++)
        unlisted += !g_array_index(tenants, struct tenant, i).is_listed;
    FOR_EACH(struct tenant, tenant, tenants) {
        uint64_t cost = tenant->device->contexts;
        bool is_measured = cost && cost != UNKNOWN_BYTES && cost <= unexplained;
        if (!tenant->is_listed)
            tenant->bytes += is_measured ? cost : MIN(unexplained / unlisted, CONTEXT_ALLOWANCE);
    }
}

const GArray *tenants_of(struct analysis *analysis) {
    if (analysis->measured.tenants)
        return analysis->measured.tenants;
    const char *uuid = analysis->device->card->uuid;
    GArray *tenants = g_array_new(false, false, sizeof(struct tenant));
    struct tenant own = {analysis->state, analysis->device,
                         .bytes = usage_footprint(analysis->device->usage)};
    g_array_append_val(tenants, own);
    uint64_t unexplained = ownerless_bytes(analysis);
    FOR_EACH(const struct process_state, state, analysis->scene->states) {
        if (state == analysis->state || !is_neighbour(analysis, state->process))
            continue;
        FOR_EACH(const struct inventory, device, state->devices) {
            if (uuid && device->card->uuid == uuid)
                add_if_present(
                    analysis, tenants,
                    (struct tenant){state, device, .bytes = usage_footprint(device->usage)},
                    &unexplained);
        }
    }
    share_out_contexts(tenants, unexplained);
    return analysis->measured.tenants =
               analysis_own(analysis, tenants, (GDestroyNotify)g_array_unref);
}

bool lacks_ranks(const struct analysis *analysis) {
    const GPtrArray *traces = run_traces_beside(analysis->scene->run, analysis->process);
    unsigned long ranks = strtoul(catalog_fact(analysis->catalog, "WORLD_SIZE") ?: "", NULL, 10);
    const GArray *left_out = analysis->scene->run->left_out;
    guint known = analysis->scene->states->len + left_out_count_near(left_out, NEAR_NOT_AT_ALL) +
                  left_out_count_near(left_out, NEAR_ON_OTHER_CARD);
    return traces->len > known || (ranks > 1 && known == 1);
}
