#include "output/json/ending.h"

#include <signal.h>

void set_ending(json_object *object, const struct process *process, bool is_running,
                bool was_killed_by_kernel) {
    const struct trace_header *header = &process->header;
    bool exited = header->ending == ENDING_EXITED;
    uint32_t signal_number = header->ending == ENDING_ABORTED  ? SIGABRT
                             : header->ending == ENDING_KILLED ? header->exit_status
                             : was_killed_by_kernel            ? SIGKILL
                                                               : 0;
    set(object, "ended",
        text(exited          ? "exited"
             : signal_number ? "killed"
             : is_running    ? "running"
                             : "unknown"));
    set(object, "exit_status", exited ? number(header->exit_status) : NULL);
    set(object, "signal", nonzero(signal_number));
    set(object, "partial", boolean(process_is_partial(process)));
}
