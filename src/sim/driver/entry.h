/* What happens on the way into the simulated driver. One lock guards all of it, and the functions
 * in this folder's headers expect it to be held. */
#pragma once

#include "sim/driver/variants.h"

#include <pthread.h>
#include <stdbool.h>

#pragma GCC visibility push(hidden)

pthread_mutex_t *lock_driver(void);
void unlock_driver(pthread_mutex_t **held);
void unlock_driver_for_now(void);
/* The error that SIMGPU_FAIL asks of this call, or CUDA_SUCCESS. */
CUresult injected_error(const char *function);
CUresult sticky_error(void);

#define TRY(call)                                                                                  \
    do {                                                                                           \
        CUresult failure = (call);                                                                 \
        if (failure)                                                                               \
            return failure;                                                                        \
    } while (0)

#define LOCKED __attribute__((cleanup(unlock_driver), unused)) pthread_mutex_t *held = lock_driver()

#define UNLOCKED(call) (unlock_driver_for_now(), (void)(call), (void)lock_driver())

/* These begin an exported function, and hold the lock until it returns. */
#define ENTER                                                                                      \
    LOCKED;                                                                                        \
    TRY(sticky_error() ?: injected_error(__func__))
#define ENTER_DESPITE_STICKY_ERROR                                                                 \
    LOCKED;                                                                                        \
    TRY(injected_error(__func__))

/* Defines a function and its _ptsz twin, for which a null `stream` is the thread's own. */
#define WITH_TWIN(name, parameters, result)                                                        \
    CUresult name parameters {                                                                     \
        ENTER;                                                                                     \
        return result;                                                                             \
    }                                                                                              \
    CUresult name##_ptsz parameters {                                                              \
        ENTER;                                                                                     \
        stream = stream ?: CU_STREAM_PER_THREAD;                                                   \
        return result;                                                                             \
    }

/* The same for a call that has no stream, whose twin is named _ptds. */
#define WITH_STREAMLESS_TWIN(name, parameters, result)                                             \
    CUresult name parameters {                                                                     \
        ENTER;                                                                                     \
        CUstream stream = CU_STREAM_LEGACY;                                                        \
        return result;                                                                             \
    }                                                                                              \
    CUresult name##_ptds parameters {                                                              \
        ENTER;                                                                                     \
        CUstream stream = CU_STREAM_PER_THREAD;                                                    \
        return result;                                                                             \
    }

static inline uint64_t round_up(uint64_t bytes, uint64_t step) {
    return (bytes + step - 1) / step * step;
}

#pragma GCC visibility pop
