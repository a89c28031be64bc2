/* Finds the allocations in a stretch of records that can be struck out together with their frees,
 * leaving every other record true: what is live, each segment's pool, the driver's samples, and the
 * state at each refusal and naming. Those that span a marked peak stay too. */
#pragma once

#include "trace/copy.h"

enum { MAX_STRETCH = 1 << 20 };

struct freed_pairs;

/* Of at most MAX_STRETCH bytes, and among the first `eligible`. Blocks are told apart by address
 * alone, so those of `several_pools` all stay. NULL if there is no memory. */
struct freed_pairs *freed_pairs_find(struct raw_cursor stretch, size_t eligible,
                                     bool several_pools);
/* For a record that begins this far into the stretch. */
bool freed_pairs_include(const struct freed_pairs *pairs, size_t at);
/* A time after the last of them, or 0 if there are none. */
uint64_t freed_pairs_until_us(const struct freed_pairs *pairs);
void freed_pairs_free(struct freed_pairs *pairs);
