/* The process died for want of host RAM, which leaves no error at all, only "Killed". */
#include "diagnose/findings.h"
#include "diagnose/phrases.h"

static const struct process *first_with_kills(const struct run *run) {
    for (guint i = 0; i < run->processes->len; i++) {
        const struct process *process = run->processes->pdata[i];
        if (process_oom_kills(process) && !process->running &&
            process->start.header.ending == ENDING_NONE)
            return process;
    }
    return NULL;
}

static void describe_pin(const struct scene *scene, struct finding *finding) {
    const struct refusal *failure = scene->failure;
    const struct process *process = failure->process;
    finding->summary = process->start.header.ending == ENDING_KILLED || scene->killed == process
                           ? "The process was killed inside this pinned request."
                           : "The trace stops inside this pinned request, as it would at a kill.";
    finding_add(finding->evidence, phrase("It had already pinned %s. Before the request, %s.",
                                          phrase_bytes(scene->lead->usage->owned),
                                          phrase_host_room(&process->last_host)));
    finding_advise(finding, "Pin less: make this buffer smaller, with fewer samples say.",
                   "pin-less");
    advise_on_pinned_rounding(scene, finding);
}

bool diagnose_host_memory(const struct scene *scene, struct finding *finding) {
    const struct process *process = scene->killed ?: first_with_kills(scene->run);
    if (scene->kind == AT_FAILURE && scene->failure->outcome == REFUSAL_KILLED) {
        process = scene->failure->process;
        describe_pin(scene, finding);
    } else if (scene->kind == AT_END && process) {
        finding->summary = scene->killed ? "The kernel killed the process for want of host RAM."
                                         : "The host ran out of RAM while this run was going.";
        finding_add(finding->evidence,
                    phrase("At the last sample, at %s, pid %u used %s, and %s.",
                           phrase_duration(process->last_host_us), process->start.header.pid,
                           phrase_bytes(process->last_host.resident),
                           phrase_host_room(&process->last_host)));
        finding_advise(finding, "Keep fewer copies in RAM: each rank and worker has its own.",
                       "fewer-copies");
    } else {
        return false;
    }
    if (process_oom_kills(process))
        finding_add(finding->evidence,
                    phrase("The cgroup's count of out-of-memory kills rose by %" G_GUINT64_FORMAT
                           ".",
                           process_oom_kills(process)));
    const struct host_memory *host = &process->last_host;
    finding_advise(finding,
                   host->cgroup_limit && host_cgroup_room(host) == host_room(host)
                       ? "Raise the memory limit of the job or container."
                       : "Use a host with more RAM.",
                   "host-memory");
    return true;
}
