/* How vLLM is set at a failure, and how its memory is divided. A number is 0 where it is unknown.
 */
#pragma once

#include "frameworks/vllm/phase.h"
#include "measure/analysis.h"

/* What the user can change. */
struct settings {
    double utilization;
    uint64_t max_model_len, max_num_seqs, max_num_batched_tokens;
    uint64_t offloaded; /* --cpu-offload-gb, in bytes */
    bool is_eager;
};

struct server {
    struct analysis *analysis;
    enum phase phase;
    bool has_settings;
    struct settings settings;
    bool is_extensible; /* its KV cache is sized after warm-up, and lies outside PyTorch */
    bool chunks_prompts;
    uint64_t fixed_cache_bytes, fixed_cache_blocks; /* either overrides the utilization */
    uint64_t tensor_ranks, pipeline_ranks;

    /* The subject's card, or a worker's for an engine that has none; or NULL. */
    const struct inventory *device;
    uint64_t capacity;
    uint64_t room;   /* what it holds there and what is free */
    uint64_t others; /* what other processes hold */
    uint64_t weights;
    uint64_t cache_held, cache_wanted;
    uint64_t peak;      /* of a step, as it measured that */
    bool is_at_own_cap; /* PyTorch refused under the cap that vLLM gave it */
};

struct server server_of(struct analysis *analysis);

/* Any field that vllm_facts.py writes; NULL or 0 if it is absent. */
const char *server_text(const struct server *server, const char *name);
uint64_t server_number(const struct server *server, const char *name);

/* How much a refused request lacked, on the card or under the cap; 0 if it met neither limit. */
uint64_t server_missing(const struct server *server);
/* The sentence that says so. */
const char *phrase_missing(const struct server *server);
