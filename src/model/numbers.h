/* Arithmetic on sizes and times, which are unsigned. */
#pragma once

#include <stdint.h>

/* Never below 0. */
static inline uint64_t bytes_less(uint64_t a, uint64_t b) { return a > b ? a - b : 0; }

static inline int ascending(uint64_t a, uint64_t b) { return (a > b) - (a < b); }
static inline int descending(uint64_t a, uint64_t b) { return ascending(b, a); }

/* A driver rounds requests up and keeps a little back, so it can refuse one that seems to fit. More
 * than this is not explained by a full card. */
#define DRIVER_SLACK (64ULL << 20)
