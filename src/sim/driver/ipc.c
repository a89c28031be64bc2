/* The simulated driver's IPC. The borrower gets addresses of its own, and none of the contents.
 * Unlike a real driver, this lets a process open its own handle, so that one program can test it.
 */
#include "sim/driver/blocks.h"
#include "sim/driver/contexts.h"
#include "sim/driver/entry.h"
#include "sim/driver/refusals.h"

#include <string.h>
#include <unistd.h>

struct loan {
    uint64_t origin[2];
    size_t bytes;
    int place;
};

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address) {
    ENTER;
    const struct block *block = block_overlapping(address, 1);
    if (!block || block->kind != PLAIN)
        return CUDA_ERROR_INVALID_VALUE;
    struct loan loan;
    memset(&loan, 0, sizeof loan); /* callers compare handles byte by byte */
    loan.origin[0] = (uint64_t)getpid();
    loan.origin[1] = block->address;
    loan.bytes = block->bytes;
    loan.place = block->place;
    memset(handle, 0, sizeof *handle);
    memcpy(handle, &loan, sizeof loan);
    return CUDA_SUCCESS;
}

static struct block *already_open(const struct loan *loan) {
    for (struct block *block = blocks_first(); block; block = block->hh.next)
        if (block->kind == BORROWED && block->owner == current_context() &&
            memcmp(block->origin, loan->origin, sizeof loan->origin) == 0)
            return block;
    return NULL;
}

static CUresult borrow(CUdeviceptr *address, const CUipcMemHandle *handle) {
    TRY(context_error());
    struct loan loan;
    memcpy(&loan, handle, sizeof loan);
    if (!loan.bytes)
        return CUDA_ERROR_INVALID_HANDLE;
    struct block wanted = {.bytes = loan.bytes,
                           .kind = BORROWED,
                           .place = loan.place,
                           .owner = current_context(),
                           .origin = {loan.origin[0], loan.origin[1]}};
    struct block *block = already_open(&loan) ?: block_add(wanted);
    if (!block)
        return CUDA_ERROR_MAP_FAILED;
    block->references++;
    *address = block->address;
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
    ENTER;
    return own_use_error() ?: borrow(address, &handle);
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
    ENTER;
    return own_use_error() ?: borrow(address, &handle);
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
    ENTER;
    struct block *block = block_at(address);
    if (!block || block->kind != BORROWED)
        return CUDA_ERROR_INVALID_VALUE;
    if (--block->references == 0)
        block_remove(block);
    return CUDA_SUCCESS;
}
