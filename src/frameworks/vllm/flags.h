/* Advice in vLLM's flags. */
#pragma once

#include "advice/finding.h"
#include "frameworks/vllm/server.h"

/* Fills in the remedy's setting. `value` is NULL for a switch. */
struct remedy with_flag(struct remedy remedy, const char *flag, const char *value);
/* "--max-model-len 4096 (max_model_len=4096 in LLM())" */
const char *phrase_flag(const struct remedy *remedy);
/* Advises "Pass FLAG: WHY.", or "Or pass" after another choice. */
void advise_flag(struct finding *finding, struct remedy remedy, const char *why);

struct remedy utilization_remedy(double utilization);
struct remedy length_remedy(uint64_t tokens);
struct remedy eager_remedy(void);

/* The plan that lets weights of this size run. Returns whether there is one. */
bool advise_fitting(const struct server *server, uint64_t weights, struct finding *finding);

/* A KV cache that is smaller than it was to be. */
struct smaller_cache {
    uint64_t frees;     /* 0 if what would be left is of no use */
    double utilization; /* that gives it, unless a flag fixes its size */
    uint64_t left;
};

struct smaller_cache cache_smaller_by(const struct server *server, uint64_t cache, uint64_t bytes);
void advise_smaller_cache(const struct server *server, struct smaller_cache smaller,
                          struct finding *finding);
/* What sized the cache: "--gpu-memory-utilization 0.90". */
const char *phrase_cache_setting(const struct server *server);

/* Evidence, if other processes hold a notable part of the card. */
void describe_others(const struct server *server, struct finding *finding);
