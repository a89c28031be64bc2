#include "sim/driver/variables.h"

#include "sim/driver/contexts.h"
#include "sim/driver/entry.h"
#include "sim/notes.h"

static struct block variables = {.bytes = 1ULL << 32};

const struct block *variables_holding(CUdeviceptr address) {
    if (!variables.address || address - variables.address >= variables.bytes || !current_context())
        return NULL;
    variables.owner = current_context();
    variables.place = variables.owner->device;
    return &variables;
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *bytes, CUmodule module,
                              const char *name) {
    ENTER;
    if (!variables.address) {
        variables.address = reserve_addresses(variables.bytes);
        if (!variables.address)
            return CUDA_ERROR_OUT_OF_MEMORY;
        note_doubt("The program's device code has variables, whose memory is not counted.");
    }
    if (address)
        *address = variables.address;
    if (bytes)
        *bytes = variables.bytes;
    return CUDA_SUCCESS;
}
