#pragma once

#include <stdint.h>

/* Names the newest block at this address, or else the driver's allocation there. */
void record_label(uint64_t address, const char *text);
