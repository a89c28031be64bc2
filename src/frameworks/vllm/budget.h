/* Estimates of what vLLM would take under other settings, on one card. */
#pragma once

#include "frameworks/vllm/server.h"

#define UTILIZATION_STEP 0.01
#define LEAST_CONTEXT 2048 /* tokens; a server with less is of little use */

/* The KV cache for a sequence of this length. */
uint64_t sequence_bytes(const struct server *server, uint64_t tokens);
/* A round length for which that is enough, up to --max-model-len. */
uint64_t length_within(const struct server *server, uint64_t cache);
uint64_t round_length(uint64_t tokens);

/* The most that a step takes beside the weights and the cache. */
uint64_t step_bytes(const struct server *server, const struct settings *settings);
/* What it shares out among the weights, a step and the cache. */
uint64_t budget_for(const struct server *server, double utilization, uint64_t step);
/* What warm-up may add to its measurements, such as CUDA graphs. */
uint64_t warm_up_bytes(const struct settings *settings, uint64_t step);

/* The largest round one that gives a budget of at most this. */
double utilization_within(const struct server *server, uint64_t bytes);
/* The largest that it would start with and that leaves the driver some room. */
double most_utilization(const struct server *server);

/* Settings near the present ones under which weights of this size, a step and a sequence fit.
 * Returns false if there are none. */
bool find_fitting_settings(const struct server *server, uint64_t weights, struct settings *found);

/* Whether a dense model of its config's sizes, a step and the longest sequence would. */
bool config_fits_in(const struct server *server, uint64_t budget);
