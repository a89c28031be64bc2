#include "frameworks/vllm/budget.h"

#include "measure/shortage.h"

/* With the extensible cache, vLLM leaves the larger of these free beside a step's peak. */
#define LEAST_MARGIN GIB
#define MARGIN_OF_STEP 0.75

#define BUFFERS_ALLOWANCE (256 * MIB) /* its inputs, the sampler's state, and workspaces */
#define GRAPHS_ALLOWANCE GIB
#define WARM_UP_SHARE_OF_STEP 0.25 /* by which warm-up's peak may exceed the profile run's */
#define REST_OF_STEP 1.5           /* a step's peak over what it had when it was refused */
#define MOST_CLASSIC_UTILIZATION 0.95
#define MOST_OFFLOADED_SHARE 0.8 /* only its layers can go */
#define CACHE_ROUNDING_SHARE 0.02
enum { SAMPLING_BYTES = 24 }; /* for each logit: copies in float32, and a sort's indices */
enum { LEAST_TOKENS = 1024, LEAST_SEQUENCES = 8, LENGTH_UNIT = 256 };

static uint64_t element_bytes(const struct server *server) {
    return server_number(server, "element_bytes") ?: 2;
}

/* As if every layer attended to all of a sequence. */
static uint64_t token_bytes_by_config(const struct server *server) {
    uint64_t heads = server_number(server, "num_attention_heads") ?: 1;
    uint64_t kv_heads = server_number(server, "num_key_value_heads") ?: heads;
    uint64_t head =
        server_number(server, "head_dim") ?: server_number(server, "hidden_size") / heads;
    uint64_t latent = server_number(server, "kv_lora_rank");
    uint64_t width = latent ? latent + server_number(server, "qk_rope_head_dim")
                            : 2 * MAX(kv_heads / server->tensor_ranks, 1) * head;
    uint64_t layers = (server_number(server, "num_hidden_layers") + server->pipeline_ranks - 1) /
                      server->pipeline_ranks;
    bool is_fp8 = g_str_has_prefix(server_text(server, "cache_dtype") ?: "", "fp8");
    return layers * width * (is_fp8 ? 1 : element_bytes(server));
}

/* A cache that vLLM has settled on holds the longest sequence. */
static uint64_t token_bytes(const struct server *server) {
    uint64_t length = MAX(server->settings.max_model_len, 1), bytes = token_bytes_by_config(server);
    uint64_t longest = server_number(server, "needed_memory");
    if (longest)
        return MAX(longest / length, 1);
    bool is_settled =
        server->cache_wanted && (!server->is_extensible || server->phase == PHASE_NONE ||
                                 server->phase == PHASE_SERVING || server->phase == PHASE_WAKING);
    uint64_t most = is_settled ? server->cache_wanted / length : bytes;
    return MAX(bytes ? MIN(bytes, most) : most, 1);
}

uint64_t sequence_bytes(const struct server *server, uint64_t tokens) {
    return token_bytes(server) * tokens;
}

uint64_t round_length(uint64_t tokens) { return tokens / LENGTH_UNIT * LENGTH_UNIT; }

uint64_t length_within(const struct server *server, uint64_t cache) {
    uint64_t tokens = (uint64_t)((double)cache * (1 - CACHE_ROUNDING_SHARE)) / token_bytes(server);
    return tokens >= server->settings.max_model_len ? server->settings.max_model_len
                                                    : round_length(tokens);
}

/* What the refused step would have come to, or 0 if no step was refused. */
static uint64_t refused_step_bytes(const struct server *server) {
    if (server->phase != PHASE_PROFILING && server->phase != PHASE_WARMING_UP &&
        server->phase != PHASE_SERVING)
        return 0;
    uint64_t held = bytes_less(usage_footprint(server->device->usage),
                               server->weights + server->cache_held + BUFFERS_ALLOWANCE);
    return (uint64_t)(REST_OF_STEP * (double)(held + server->analysis->request->bytes));
}

/* A step has its peak either in a layer or in the sampler. */
struct step_cost {
    uint64_t token, sequence;
};

static struct step_cost step_cost_of(const struct server *server) {
    const struct settings *now = &server->settings;
    uint64_t width = 4 * server_number(server, "hidden_size") +
                     3 * server_number(server, "intermediate_size") / server->tensor_ranks;
    struct step_cost cost = {width * element_bytes(server),
                             server_number(server, "vocab_size") * SAMPLING_BYTES};
    uint64_t refused = refused_step_bytes(server);
    bool samples = is_for_sampling(server->analysis->request);
    uint64_t in_layers = MAX(samples ? 0 : refused,
                             server->peak > cost.sequence * now->max_num_seqs ? server->peak : 0);
    cost.token = MAX(cost.token, in_layers / now->max_num_batched_tokens);
    cost.sequence = MAX(cost.sequence, samples ? refused / now->max_num_seqs : 0);
    return cost;
}

static uint64_t bytes_at(struct step_cost cost, const struct settings *settings) {
    return MAX(cost.token * settings->max_num_batched_tokens,
               cost.sequence * settings->max_num_seqs);
}

uint64_t step_bytes(const struct server *server, const struct settings *settings) {
    return bytes_at(step_cost_of(server), settings);
}

uint64_t budget_for(const struct server *server, double utilization, uint64_t step) {
    uint64_t share = (uint64_t)(utilization * (double)server->capacity);
    if (!server->is_extensible)
        return share;
    /* Once the cache is sized, what was free at the start has decided. */
    uint64_t room = server->cache_held && !phase_is_check(server->phase)
                        ? server_number(server, "init_free_memory")
                        : 0;
    uint64_t margin = MAX(LEAST_MARGIN, (uint64_t)(MARGIN_OF_STEP * (double)step));
    return MIN(share, bytes_less(room ?: server->room, margin));
}

uint64_t warm_up_bytes(const struct settings *settings, uint64_t step) {
    return (uint64_t)(WARM_UP_SHARE_OF_STEP * (double)step) +
           (settings->is_eager ? 0 : GRAPHS_ALLOWANCE);
}

double utilization_within(const struct server *server, uint64_t bytes) {
    uint64_t steps = (uint64_t)((double)bytes / (double)server->capacity / UTILIZATION_STEP);
    return (double)steps * UTILIZATION_STEP;
}

double most_utilization(const struct server *server) {
    uint64_t room = bytes_less(server->room, driver_slack(server->capacity));
    return server->is_extensible ? 1
                                 : MIN(utilization_within(server, room), MOST_CLASSIC_UTILIZATION);
}

/* The largest power of two that is less. */
static uint64_t lower(uint64_t count) { return 1ULL << (g_bit_storage(count - 1) - 1); }

/* Returns whether it could be made smaller. */
static bool shrink_step(struct step_cost cost, struct settings *settings) {
    bool by_tokens = cost.token * settings->max_num_batched_tokens == bytes_at(cost, settings);
    uint64_t *count = by_tokens ? &settings->max_num_batched_tokens : &settings->max_num_seqs;
    if (*count <= (by_tokens ? LEAST_TOKENS : LEAST_SEQUENCES))
        return false;
    *count = lower(*count);
    settings->max_num_seqs = MIN(settings->max_num_seqs, settings->max_num_batched_tokens);
    return true;
}

/* Shrinks the step until the cache is at least as large, and the context until the cache holds it.
 * vLLM did not foresee a step that fails after profiling, so that one's room is kept from it. */
static bool fit_step(const struct server *server, uint64_t weights, struct settings *settings) {
    struct step_cost cost = step_cost_of(server);
    bool is_unforeseen = server->phase == PHASE_SERVING || server->phase == PHASE_WARMING_UP;
    double most = settings->utilization;
    uint64_t least = sequence_bytes(server, MIN(settings->max_model_len, LEAST_CONTEXT)), cache = 0;
    uint64_t step = 0;
    do {
        step = bytes_at(cost, settings);
        uint64_t budget = MIN(budget_for(server, most, step), server->room);
        if (is_unforeseen) {
            settings->utilization = utilization_within(server, bytes_less(budget, step));
            budget = budget_for(server, settings->utilization, step);
        }
        cache =
            bytes_less(budget, weights + BUFFERS_ALLOWANCE + step + warm_up_bytes(settings, step));
    } while (cache < MAX(least, step) && shrink_step(cost, settings));
    settings->max_model_len = length_within(server, cache);
    if (!server->chunks_prompts) /* a step then has to take a whole prompt */
        settings->max_model_len = MIN(settings->max_model_len, settings->max_num_batched_tokens);
    return cache >= least && settings->max_model_len;
}

/* It gives up what costs least first. */
bool find_fitting_settings(const struct server *server, uint64_t weights, struct settings *found) {
    struct settings tried = server->settings;
    for (uint64_t offloaded = 0;
         !is_share(offloaded, weights, MOST_OFFLOADED_SHARE) || !offloaded;) {
        *found = tried;
        found->offloaded += offloaded;
        if (fit_step(server, weights - offloaded, found))
            return true;
        if (tried.utilization < most_utilization(server))
            tried.utilization = most_utilization(server);
        else if (!tried.is_eager)
            tried.is_eager = true;
        else
            offloaded += MAX(GIB, weights / 1000);
    }
    return false;
}

bool config_fits_in(const struct server *server, uint64_t budget) {
    uint64_t hidden = server_number(server, "hidden_size");
    uint64_t layer = hidden * (4 * hidden + 3 * server_number(server, "intermediate_size"));
    uint64_t items = server_number(server, "num_hidden_layers") * layer +
                     2 * hidden * server_number(server, "vocab_size");
    uint64_t weights =
        items * element_bytes(server) / server->tensor_ranks / server->pipeline_ranks;
    return weights + BUFFERS_ALLOWANCE + step_bytes(server, &server->settings) +
               sequence_bytes(server, server->settings.max_model_len) <=
           budget;
}
