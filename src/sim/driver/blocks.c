#include "sim/driver/blocks.h"

#include "sim/driver/cards.h"
#include "sim/driver/charges.h"

#include <stdlib.h>
#include <sys/mman.h>

static struct block *blocks;

CUdeviceptr reserve_addresses(size_t bytes) {
    void *address = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (address == MAP_FAILED)
        return 0;
    /* Or one byte could cost 2 MiB of RAM, and a crash would write out the whole card. */
    madvise(address, bytes, MADV_NOHUGEPAGE);
    madvise(address, bytes, MADV_DONTDUMP);
    return (CUdeviceptr)address;
}

/* The others are paid for by a pool, a handle or another process, or are managed. */
static bool is_charged(enum kind kind) {
    return kind == PLAIN || kind == PINNED || kind == REGISTERED || kind == ARRAY || kind == MIPMAP;
}

struct block *block_add(struct block wanted) {
    bool charged = is_charged(wanted.kind);
    if (charged && !charge_block(&wanted.charge, wanted.place, wanted.bytes, wanted.kind == PLAIN))
        return NULL;
    wanted.address = wanted.address ?: reserve_addresses(wanted.bytes);
    if (!wanted.address) {
        if (charged)
            refund_block(wanted.charge, wanted.place);
        return NULL;
    }
    if (wanted.kind == MANAGED)
        cards_add_managed((int64_t)wanted.bytes);
    struct block *block = malloc(sizeof *block);
    *block = wanted;
    HASH_ADD(hh, blocks, address, sizeof block->address, block);
    return block;
}

void block_remove(struct block *block) {
    if (is_charged(block->kind))
        refund_block(block->charge, block->place);
    if (block->kind == MANAGED)
        cards_add_managed(-(int64_t)block->bytes);
    /* The addresses of these two kinds are the caller's. */
    if (block->kind == MAPPED)
        madvise((void *)block->address, block->bytes, MADV_DONTNEED);
    else if (block->kind != REGISTERED)
        munmap((void *)block->address, block->bytes);
    HASH_DEL(blocks, block);
    free(block);
}

CUresult block_free(enum kind kind, CUdeviceptr address) {
    struct block *block = block_at(address);
    if (!block || block->kind != kind)
        return CUDA_ERROR_INVALID_VALUE;
    block_remove(block);
    return CUDA_SUCCESS;
}

void blocks_free_all_of(CUcontext owner) {
    for (struct block *block = blocks_first(), *next = NULL; block; block = next) {
        next = block->hh.next;
        if (block->owner == owner)
            block_free(block->kind, block->address);
    }
}

struct block *blocks_first(void) {
    return blocks;
}

struct block *block_at(CUdeviceptr address) {
    struct block *block = NULL;
    HASH_FIND(hh, blocks, &address, sizeof address, block);
    return block;
}

struct block *block_overlapping(CUdeviceptr address, size_t bytes) {
    for (struct block *block = blocks; block; block = block->hh.next)
        if (address < block->address + block->bytes && block->address < address + bytes)
            return block;
    return NULL;
}
