/* What the stream-ordered pools have reserved. They keep totals only, so they never fragment. */
#pragma once

#include "sim/driver/blocks.h"

#pragma GCC visibility push(hidden)

struct CUmemPoolHandle_st {
    int place;
    bool destroyed;
    uint64_t threshold, used, reserved, used_high, reserved_high;
    CUmemoryPool next;
};

CUmemoryPool pool_new(int place);
CUresult pool_handle_error(CUmemoryPool handle);
/* It lasts until its last block is freed. */
void pool_destroy(CUmemoryPool pool);
/* Reserves enough for `bytes` more than the pool has in use. */
bool pool_make_room(CUmemoryPool pool, uint64_t bytes);
void pool_use(CUmemoryPool pool, uint64_t bytes);
void pool_trim(CUmemoryPool pool, uint64_t keep);
void pool_free(struct block *block);
void pools_release_excess(void);

#pragma GCC visibility pop
