/* Tells a size that was worked out from the card's. */
#pragma once

#include "measure/thresholds.h"
#include "system/driver_habits.h"

/* A model's weights can be one large block too, but not a round fraction of the card. */
static inline bool is_round_fraction(uint64_t bytes, uint64_t base) {
    uint64_t step = base / FRACTION_STEPS;
    if (step < TYPED_SIZE_UNIT || bytes % TYPED_SIZE_UNIT == 0 || bytes / step >= FRACTION_STEPS)
        return false;
    return MIN(bytes % step, step - bytes % step) <= DRIVER_PAGE;
}
