/* Reads what CuPy knows of a request that its pool has just refused. */
#pragma once

#include "record/events/pool_events.h"

/* Call it with the GIL, while the error is being handled. `wanted` is the size before rounding. */
void cupy_see_refusal(struct pool_request request, uint64_t wanted);
