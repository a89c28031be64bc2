/* The words of the checks with which vLLM declines to start, having asked the driver for nothing.
 * The recorder writes them as an error's, and the analyser knows the error by them. */
#pragma once

#include <stddef.h>
#include <string.h>

enum vllm_verdict { VERDICT_NONE, VERDICT_TOO_LITTLE_FREE, VERDICT_CACHE_TOO_SMALL };

struct vllm_verdict_words {
    const char *words;
    enum vllm_verdict verdict;
};

static inline struct vllm_verdict_words vllm_verdict_in(const char *message) {
    static const struct vllm_verdict_words table[] = {
        {"less than desired GPU memory utilization", VERDICT_TOO_LITTLE_FREE},
        {"No available memory for the cache blocks", VERDICT_CACHE_TOO_SMALL},
        {"larger than the available KV cache", VERDICT_CACHE_TOO_SMALL},
        {"tokens that can be stored in KV cache", VERDICT_CACHE_TOO_SMALL},
        {"Cannot auto-fit max_model_len", VERDICT_CACHE_TOO_SMALL},
    };
    for (size_t i = 0; i < sizeof table / sizeof *table; i++)
        if (strstr(message, table[i].words))
            return table[i];
    return (struct vllm_verdict_words){NULL, VERDICT_NONE};
}
