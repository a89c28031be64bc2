#include "record/events/error_words.h"

#include <stdio.h>
#include <string.h>

/* The first that matches counts. Words that begin with an underscore end the name of a status. */
static const struct {
    const char *words;
    enum error_meaning meaning;
    bool misleads;
} table[] = {
    {"_HOST_ALLOCATION_FAILED", MEANS_SOME_MEMORY, false},
    {"Failed to CUDA host", MEANS_SOME_MEMORY, false},
    {"CUDA out of memory", MEANS_CUDA_MEMORY, false},
    {"CUDA error: out of memory", MEANS_CUDA_MEMORY, false},
    {"CUDA driver error: out of memory", MEANS_CUDA_MEMORY, false},
    {"Error 2: out of memory", MEANS_CUDA_MEMORY, false}, /* as PyTorch counts the cards */
    {"Allocation on device", MEANS_CUDA_MEMORY, false}, /* all that backend:cudaMallocAsync says */
    {"_ALLOC_FAILED", MEANS_CUDA_MEMORY, false},        /* cuBLAS, cuFFT, cuSOLVER and cuSPARSE */
    {"_ALLOCATION_FAILED", MEANS_CUDA_MEMORY, false},   /* cuDNN 9 and cuRAND */
    {"Failed to CUDA", MEANS_CUDA_MEMORY, false},       /* NCCL */
    {"failure 2 'out of memory'", MEANS_CUDA_MEMORY, false},
    {"failure 'out of memory'", MEANS_CUDA_MEMORY, false},
    {"failure 2: out of memory", MEANS_CUDA_MEMORY, false}, /* onnxruntime */
    {"[CUDA]: out of memory", MEANS_CUDA_MEMORY, false},    /* Triton */
    {"bytes (allocated so far", MEANS_CUDA_MEMORY, false},  /* CuPy */
    {"cudaErrorMemoryAllocation: ", MEANS_CUDA_MEMORY, false},
    {"CUDA_ERROR_OUT_OF_MEMORY: ", MEANS_CUDA_MEMORY, false},
    {"RESOURCE_EXHAUSTED: Out of memory while", MEANS_CUDA_MEMORY, false}, /* JAX */
    {"is smaller than requested bytes of", MEANS_CUDA_MEMORY, false},      /* onnxruntime */
    {"by allocator GPU_", MEANS_CUDA_MEMORY, false},                       /* TensorFlow */
    {"out of memory", MEANS_SOME_MEMORY, false},
    {"NVML_SUCCESS == r INTERNAL ASSERT FAILED", MEANS_CUDA_FAILED, true},
    {"NVML_SUCCESS ==", MEANS_CUDA_FAILED, true},
    /* A library that is refused memory as it starts has other words for that. */
    {"CUBLAS_STATUS_", MEANS_CUDA_FAILED, true},
    {"CUDNN_STATUS_", MEANS_CUDA_FAILED, true},
    {"CUSOLVER_STATUS_", MEANS_CUDA_FAILED, true},
    {"CUSPARSE_STATUS_", MEANS_CUDA_FAILED, true},
    {"CUFFT_", MEANS_CUDA_FAILED, true},
    {"ncclUnhandledCudaError", MEANS_CUDA_FAILED, true},
    /* A driver may refuse memory with another code than the one for that. */
    {"CUDA error: ", MEANS_CUDA_FAILED, false},
    {"CUDA driver error: ", MEANS_CUDA_FAILED, false},
};

/* How vLLM passes on what its engine or a worker raised. */
bool error_is_relayed(const char *message) {
    return strstr(message, "Worker failed with error '") ||
           (strstr(message, "Call to ") && strstr(message, " method failed: "));
}

static bool is_in_status_name(char letter) {
    return letter == '_' || (letter >= 'A' && letter <= 'Z');
}

/* Returns whether they are there. A status's name is taken whole, and has to be one of CUDA's. */
static bool copy_words(char *text, size_t size, const char *message, const char *words) {
    const char *start = strcasestr(message, words);
    if (!start)
        return false;
    const char *end = start + strlen(words);
    bool is_status = start[0] == '_' || end[-1] == '_';
    while (is_status && start > message && is_in_status_name(start[-1]))
        start--;
    while (is_status && is_in_status_name(*end))
        end++;
    (void)snprintf(text, size, "%.*s", (int)(end - start), start);
    return !is_status || strncmp(start, "CU", 2) == 0;
}

struct error_words error_words_in(const char *message) {
    struct error_words found = {0};
    if (error_is_relayed(message))
        return found;
    for (size_t i = 0; i < sizeof table / sizeof *table && !found.meaning; i++) {
        if (!copy_words(found.text, sizeof found.text, message, table[i].words))
            continue;
        found.meaning = table[i].meaning;
        if (table[i].misleads)
            memcpy(found.disguise, found.text, sizeof found.text);
    }
    /* PyTorch's allocator asks NVML only to write its out-of-memory message, which fails on MIG. */
    if (strstr(found.disguise, "NVML") && strstr(message, "CUDACachingAllocator.cpp"))
        found.meaning = MEANS_CUDA_MEMORY;
    return found;
}
