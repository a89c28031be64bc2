/* vLLM declined to start, because a process that is no part of this run holds much of the card. */
#include "causes/cause.h"
#include "frameworks/vllm/budget.h"
#include "frameworks/vllm/checks.h"
#include "measure/tenants.h"

struct figures {
    uint64_t missing, listed, unlisted;
    unsigned listed_count;
    const struct listed_process *largest;
    struct server server;
};

static enum weight detect(struct analysis *analysis, struct figures *figures) {
    figures->server = server_of(analysis);
    if (!check_blames_others(&figures->server))
        return ABSENT;
    figures->missing = check_missing(&figures->server);
    const struct usage *usage = analysis->device->usage;
    for (size_t i = 0; i < usage->listed_count; i++) {
        const struct listed_process *entry = &usage->listed[i];
        if (kinship_of(analysis, entry->pid) != STRANGER)
            continue;
        figures->listed += entry->bytes;
        figures->listed_count++;
        if (!figures->largest || entry->bytes > figures->largest->bytes)
            figures->largest = entry;
    }
    figures->unlisted = figures->listed ? 0 : figures->server.others;
    return ROOT;
}

static void advise_stopping(const struct analysis *analysis, const struct figures *figures,
                            struct finding *finding) {
    const struct listed_process *largest = figures->largest;
    if (!largest || analysis->device->listing.has_host_pids)
        advise(finding, REMEDY(STOP_PROCESS, .frees = figures->server.others),
               "Find them with nvidia-smi on the host, and wait for them or stop them.");
    else
        advise(finding, REMEDY(STOP_PROCESS, .number = largest->pid, .frees = largest->bytes),
               "Wait for pid %u%s to end, or stop it if it is yours: that frees %s.", largest->pid,
               largest->name ? phrase(" (%s)", largest->name) : "", phrase_bytes(largest->bytes));
}

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    const struct server *server = &figures->server;
    finding->headline = "another process holds part of the card";
    /* Before the model is loaded, only its config tells whether what is free will do. */
    bool can_share = server->phase != PHASE_CHECKING_FREE ||
                     config_fits_in(server, budget_for(server, most_utilization(server), 0));
    if (!can_share)
        advise_stopping(analysis, figures, finding);
    explain_check(server, finding);
    if (can_share)
        advise_stopping(analysis, figures, finding);
}

DEFINE_CAUSE(vllm_other_process, FIGURE(missing), FIGURE(listed), FIGURE(listed_count),
             FIGURE(unlisted));
