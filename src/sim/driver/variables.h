/* The variables in modules. Code is never read, so their sizes are unknown, and all of them share
 * one stretch of addresses that counts against no card. */
#pragma once

#include "sim/driver/blocks.h"

#pragma GCC visibility push(hidden)

/* As a block of the current context's; NULL for any other address. */
const struct block *variables_holding(CUdeviceptr address);

#pragma GCC visibility pop
