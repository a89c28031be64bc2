/* Profilers run, and see no work on the card. NVIDIA's CUPTI would need the driver's private
 * tables. */
#include "sim/runtime/runtime.h"

#include <stddef.h>

enum { CUPTI_ERROR_MAX_LIMIT_REACHED = 12, OLDEST_CUPTI_OF_CUDA_12 = 18 };

int cuptiSubscribe(void **subscriber) {
    static char only_one;
    *subscriber = &only_one;
    return 0;
}

int cuptiActivityGetNextRecord(void) { return CUPTI_ERROR_MAX_LIMIT_REACHED; }

int cuptiActivityGetNumDroppedRecords(CUcontext context, unsigned stream, size_t *count) {
    *count = 0;
    return 0;
}

int cuptiGetVersion(unsigned *version) {
    *version = OLDEST_CUPTI_OF_CUDA_12;
    return 0;
}

int cuptiGetCallbackName(int domain, unsigned id, const char **name) {
    *name = "simulated";
    return 0;
}

int cuptiGetResultString(int result, const char **text) {
    *text = result ? "simulated error" : "CUPTI_SUCCESS";
    return 0;
}

SUCCEEDS(cudaProfilerStart)
SUCCEEDS(cudaProfilerStop)
SUCCEEDS(cuptiUnsubscribe)
SUCCEEDS(cuptiFinalize)
SUCCEEDS(cuptiEnableCallback)
SUCCEEDS(cuptiEnableDomain)
SUCCEEDS(cuptiActivityEnable)
SUCCEEDS(cuptiActivityDisable)
SUCCEEDS(cuptiActivityEnableCudaEventDeviceTimestamps)
SUCCEEDS(cuptiActivityEnableDriverApi)
SUCCEEDS(cuptiActivityEnableRuntimeApi)
SUCCEEDS(cuptiActivityFlushAll)
SUCCEEDS(cuptiActivityPushExternalCorrelationId)
SUCCEEDS(cuptiActivityPopExternalCorrelationId)
SUCCEEDS(cuptiActivityRegisterCallbacks)
SUCCEEDS(cuptiActivityRegisterTimestampCallback)
SUCCEEDS(cuptiActivitySetAttribute)
