#include "load/process.h"

#include "load/place.h"

#include <signal.h>

bool process_record_at(const struct process *process, size_t offset, struct trace_record *record) {
    struct trace_reader reader = process->parts.start;
    reader.offset = offset;
    return trace_reader_next(&reader, record);
}

uint64_t process_wall_us(const struct process *process, uint64_t time_us) {
    return process->header.start_realtime_ns / 1000 + time_us;
}

uint64_t process_over_at_us(const struct process *process) {
    uint64_t end_us = MAX(process->last_us, process->header.ended_us);
    return process->running ? UINT64_MAX : process_wall_us(process, end_us);
}

bool is_same_process(const struct process *left, const struct process *right) {
    return trace_is_same_process(&left->header, &right->header);
}

struct naming *process_latest_naming(const struct process *process) {
    return process->namings->len ? process->namings->pdata[process->namings->len - 1] : NULL;
}

const struct refusal *process_refusal_at(const struct process *process, size_t offset) {
    FOR_EACH(const struct refusal, refusal, process->refusals)
        if (refusal->offset == offset)
            return refusal;
    return NULL;
}

bool process_has_failed(const struct process *process) {
    FOR_EACH(const struct refusal, refusal, process->refusals)
        if (refusal_is_failure(refusal))
            return true;
    return false;
}

bool process_is_partial(const struct process *process) {
    return process->problem != TRACE_SOUND || process->header.stop_errno;
}

bool process_is_on_this_host(const struct process *process) {
    return g_strcmp0(catalog_fact(process->catalog, "host"), g_get_host_name()) == 0;
}

const char *process_simulated_card(const struct process *process) {
    return catalog_fact(process->catalog, "dry_run");
}

bool process_may_spill(const struct process *process) {
    return catalog_fact(process->catalog, "wsl") || process_simulated_card(process);
}

const char *process_rank(const struct process *process) {
    return catalog_fact(process->catalog, "RANK") ?: catalog_fact(process->catalog, "OMPI_COMM_WORLD_RANK")
           ?: catalog_fact(process->catalog, "SLURM_PROCID");
}

uint64_t process_oom_kills(const struct process *process) {
    uint64_t before = process->last_host.oom_kills,
             after_plus_one = process->header.oom_kills_after;
    return process->has_host && before != HOST_UNKNOWN && after_plus_one > before
               ? after_plus_one - 1 - before
               : 0;
}

const struct refusal *process_settled_for_less(const struct process *process) {
    const struct refusal *last = NULL;
    uint64_t end_us = MAX(process->last_us, process->header.ended_us);
    FOR_EACH(const struct refusal, refusal, process->refusals)
        if (refusal->settled_for && refusal->memory == MEMORY_DEVICE &&
            trace_within_blame_window(refusal->time_us, end_us))
            last = refusal;
    return last;
}

bool signal_asks_to_stop(int number) {
    return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGPIPE;
}

const char *process_call_name(const struct process *process, uint32_t native_stack,
                              const char *driver_name) {
    return runtime_function_in(catalog_native_stack(process->catalog, native_stack)) ?: driver_name;
}

const char *refusal_api_name(const struct refusal *refusal) {
    if (!refusal->function)
        return NULL;
    return process_call_name(refusal->process, refusal->driver_stack, refusal->function);
}
