/* Ways in which real drivers refuse memory. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

#pragma GCC visibility push(hidden)

CUresult own_use_error(void);
CUresult as_pin_result(CUresult status);
CUresult residency_error(void);

#pragma GCC visibility pop
