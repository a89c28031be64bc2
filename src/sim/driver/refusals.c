/* Ways in which real drivers refuse memory, besides an allocation that gives error 2.
 *
 * SIMGPU_OWN_USE_MIB: calls for which the driver takes memory for itself fail unless this much is
 * free. cuda.h lists error 2 for most of them, and vllm-project/vllm#19186 has it at a capture's
 * end.
 *
 * SIMGPU_PIN_ERROR: the code of a refused pin. It is 1 in sgl-project/sglang#6285, and 304 in
 * NVIDIA/TensorRT#3989.
 *
 * SIMGPU_NOT_READY=1: memory that has spilled cannot be made accessible, and gives error 600.
 * microsoft/WSL#41176 shows that code as Windows fails to make memory resident, but not the call.
 */
#include "sim/driver/refusals.h"

#include "sim/driver/cards.h"
#include "sim/driver/contexts.h"

#include <stdlib.h>

static long number_in(const char *setting) { return strtol(getenv(setting) ?: "", NULL, 10); }

static uint64_t free_bytes(void) {
    return simgpu_card_free(cards_physical(current_context()->device));
}

CUresult own_use_error(void) {
    uint64_t needed = (uint64_t)number_in("SIMGPU_OWN_USE_MIB") << 20;
    return needed && !context_error() && free_bytes() < needed ? CUDA_ERROR_OUT_OF_MEMORY
                                                               : CUDA_SUCCESS;
}

CUresult as_pin_result(CUresult status) {
    long code = status == CUDA_ERROR_OUT_OF_MEMORY ? number_in("SIMGPU_PIN_ERROR") : 0;
    return code ? (CUresult)code : status;
}

CUresult residency_error(void) {
    return number_in("SIMGPU_NOT_READY") && !context_error() && free_bytes() == 0
               ? CUDA_ERROR_NOT_READY
               : CUDA_SUCCESS;
}
