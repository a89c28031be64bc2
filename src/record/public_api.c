/* What the inline functions of include/oomtrace.h find at run time. */
#include "record/events.h"
#include "record/hook_table.h"
#include "record/live_report.h"

EXPORTED void oomtrace_v1_block_alloc(const void *address, size_t bytes) {
    if (address && bytes)
        record_block(&(struct pool_request){TRACE_NO_DEVICE, TRACE_NO_STREAM, bytes},
                     (uintptr_t)address);
}

EXPORTED void oomtrace_v1_block_free(const void *address) {
    record_block_free(TRACE_NO_DEVICE, (uintptr_t)address);
}

EXPORTED void oomtrace_v1_label(const void *address, const char *text) {
    record_label((uintptr_t)address, text ?: "");
}

EXPORTED void oomtrace_v1_phase(const char *text) { record_phase(text ?: ""); }

EXPORTED void oomtrace_v1_report(void) {
    record_present_state();
    live_report_now();
}
