/* What the text of XLA's error says of a refusal. Its code says less: RESOURCE_EXHAUSTED is also
 * for a kernel's shared memory, and the autotuner passes a refusal on under other codes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct stated_refusal {
    uint64_t bytes;     /* 0 if the error is not the pool's refusal */
    uint64_t tolerance; /* since that is rounded, as in 14.00GiB */
    int device;         /* or TRACE_NO_DEVICE */
};

struct stated_refusal refusal_stated_in(const char *message);

static inline bool could_be_stated(uint64_t bytes, const struct stated_refusal *stated) {
    return bytes && bytes + stated->tolerance >= stated->bytes &&
           bytes <= stated->bytes + stated->tolerance;
}
