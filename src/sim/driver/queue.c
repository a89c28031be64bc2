#include "sim/driver/queue.h"

#include "sim/driver/entry.h"
#include "sim/driver/streams.h"

#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

enum { NS_IN_MS = 1000 * 1000, NS_IN_S = 1000 * NS_IN_MS };

struct host_call {
    CUhostFn function;
    void *data;
    uint64_t moment;
    struct host_call *next;
};

static uint64_t end;
/* A thread works through these for as long as there are any. */
static struct host_call *waiting;

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * NS_IN_S + (uint64_t)time.tv_nsec;
}

void queue_add_kernel(void) {
    uint64_t milliseconds = strtoull(getenv("SIMGPU_KERNEL_MS") ?: "0", NULL, 10);
    if (milliseconds)
        end = MAX(end, now()) + milliseconds * NS_IN_MS;
}

uint64_t queue_end(void) { return end; }

bool queue_has_reached(uint64_t moment) { return !moment || now() >= moment; }

void queue_wait_for(uint64_t moment) {
    struct timespec time = {(time_t)(moment / NS_IN_S), (long)(moment % NS_IN_S)};
    while (!queue_has_reached(moment))
        UNLOCKED(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL));
}

static void *make_waiting_calls(void *unused) {
    LOCKED;
    for (struct host_call *call = NULL; (call = waiting); free(call)) {
        queue_wait_for(call->moment);
        UNLOCKED(call->function(call->data));
        waiting = call->next;
    }
    return NULL;
}

static CUresult call_later(CUhostFn function, void *data) {
    pthread_t thread = 0;
    if (!waiting && (pthread_create(&thread, NULL, make_waiting_calls, NULL) != 0 ||
                     pthread_detach(thread) != 0))
        return CUDA_ERROR_OPERATING_SYSTEM;
    struct host_call **link = &waiting;
    while (*link)
        link = &(*link)->next;
    *link = malloc(sizeof **link);
    **link = (struct host_call){function, data, end, NULL};
    return CUDA_SUCCESS;
}

/* A graph does not keep it. */
static CUresult call_in_turn(CUstream stream, CUhostFn function, void *data) {
    TRY(find_stream(&stream) ?: spoiled_error(stream));
    if (stream->capture)
        return CUDA_SUCCESS;
    if (waiting || !queue_has_reached(end))
        return call_later(function, data);
    UNLOCKED(function(data));
    return CUDA_SUCCESS;
}

WITH_TWIN(cuLaunchHostFunc, (CUstream stream, CUhostFn function, void *data),
          call_in_turn(stream, function, data))
