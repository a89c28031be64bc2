/* A pool that cannot say where a block lies gives a number with this bit in place of its address.
 * No address has the bit. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define TRACE_UNPLACED (1ULL << 51)

static inline bool is_placed(uint64_t address) { return !(address & TRACE_UNPLACED); }
