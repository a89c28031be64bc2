/* Reads llama_context_params, whose members move from one release to the next. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Far larger than any release's. By value it is on the stack, where too much does no harm. */
struct context_params {
    int32_t words[128];
};

/* Zeros and NULL where unknown. */
struct context_options {
    uint32_t tokens, batch, microbatch, sequences;
    const char *flash_attention; /* auto, on or off */
    bool has_flash_switch;       /* an older release's, which is off unless it is named */
    bool has_cache_types;
    int key_type, value_type;
};

/* Each member is found by its value in `defaults`. */
struct context_options context_options_in(const struct context_params *params,
                                          const struct context_params *defaults);
