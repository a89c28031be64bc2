/* The arithmetic of NCCL's reductions. */
#pragma once

#include "sim/libraries/nccl_types.h"

#include <stddef.h>

#pragma GCC visibility push(hidden)

size_t number_bytes(enum nccl_type type);
long double number_at(const void *numbers, size_t index, enum nccl_type type);
/* An average and a scaled sum are only added up here. */
void numbers_combine(void *into, const void *others, size_t count, enum nccl_type type,
                     enum nccl_operation operation);
void numbers_scale(void *numbers, size_t count, enum nccl_type type, long double factor,
                   int divisor);

#pragma GCC visibility pop
