/* Every range of addresses that the simulated driver has handed out, and what each is charged. */
#include "sim/driver/driver.h"

#include <stdlib.h>
#include <sys/mman.h>

static struct block *blocks;
static _Atomic uint64_t managed_bytes;

uint64_t simgpu_managed_bytes(void) { return managed_bytes; }

CUdeviceptr reserve_addresses(size_t bytes) {
    void *address = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return address == MAP_FAILED ? 0 : (CUdeviceptr)address;
}

/* The others are paid for by a pool, a handle or another process, or are managed. */
static bool is_charged(enum kind kind) {
    return kind == PLAIN || kind == PINNED || kind == REGISTERED || kind == ARRAY || kind == MIPMAP;
}

struct block *block_add(struct block wanted) {
    bool charged = is_charged(wanted.kind);
    if (charged && !charge_block(&wanted))
        return NULL;
    wanted.address = wanted.address ?: reserve_addresses(wanted.bytes);
    if (!wanted.address) {
        if (charged)
            refund_block(&wanted);
        return NULL;
    }
    if (wanted.kind == MANAGED)
        managed_bytes += wanted.bytes;
    struct block *block = malloc(sizeof *block);
    *block = wanted;
    HASH_ADD(hh, blocks, address, sizeof block->address, block);
    return block;
}

CUresult block_allocate(enum kind kind, size_t bytes, CUdeviceptr *address) {
    TRY(context_error());
    if (!address || bytes == 0)
        return CUDA_ERROR_INVALID_VALUE;
    CUcontext owner = current_context();
    int place = kind == PINNED ? SIMGPU_HOST : owner->device;
    struct block *block =
        block_add((struct block){.bytes = bytes, .kind = kind, .place = place, .owner = owner});
    if (!block)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *address = block->address;
    return CUDA_SUCCESS;
}

void block_remove(struct block *block) {
    if (is_charged(block->kind))
        refund_block(block);
    if (block->kind == MANAGED)
        managed_bytes -= block->bytes;
    if (block->kind != REGISTERED && block->kind != MAPPED) /* those addresses are the caller's */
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
