#include "frameworks/vllm/server.h"

#include "advice/room.h"
#include "measure/program.h"

/* Where the user gave none. Releases with no extensible cache fill in their own. */
#define EXTENSIBLE_UTILIZATION 1.0
#define CLASSIC_UTILIZATION 0.92

const char *server_text(const struct server *server, const char *name) {
    FOR_EACH(const struct fact, fact, facts_of(server->analysis, "vllm"))
        if (fact_text(fact, name))
            return fact_text(fact, name);
    return NULL;
}

static double real(const struct server *server, const char *name, double most) {
    double value = g_ascii_strtod(server_text(server, name) ?: "", NULL);
    return value > 0 && value <= most ? value : 0;
}

uint64_t server_number(const struct server *server, const char *name) {
    return (uint64_t)real(server, name, (double)(1ULL << 48));
}

static bool is(const struct server *server, const char *name, const char *text) {
    return g_strcmp0(server_text(server, name), text) == 0;
}

static void read_settings(struct server *server) {
    server->is_extensible = is(server, "enable_extensible_kv_cache", "True");
    server->settings = (struct settings){
        real(server, "gpu_memory_utilization", 1)
            ?: (server->is_extensible ? EXTENSIBLE_UTILIZATION : CLASSIC_UTILIZATION),
        server_number(server, "max_model_len"),
        server_number(server, "max_num_seqs"),
        server_number(server, "max_num_batched_tokens"),
        (uint64_t)(real(server, "cpu_offload_gb", 1 << 20) * GIB),
        is(server, "enforce_eager", "True")};
    server->has_settings = server->settings.max_model_len && server->settings.max_num_seqs &&
                           server->settings.max_num_batched_tokens;
    server->chunks_prompts = !is(server, "enable_chunked_prefill", "False");
    server->fixed_cache_bytes = server_number(server, "kv_cache_memory_bytes");
    server->fixed_cache_blocks = server_number(server, "num_gpu_blocks_override");
    server->tensor_ranks = server_number(server, "tensor_parallel_size") ?: 1;
    server->pipeline_ranks = server_number(server, "pipeline_parallel_size") ?: 1;
}

static bool is_measured(const struct inventory *device) {
    return device && device->card->capacity && device->ledger.free != UNKNOWN_BYTES;
}

static uint64_t room_on(const struct inventory *device) {
    return usage_footprint(device->usage) + device->ledger.free;
}

static bool is_workers_card(const struct process_state *state, const struct inventory *device) {
    const struct allocation *largest = device->live->len ? device->live->pdata[0] : NULL;
    return largest && is_in_worker(state->process, largest->site);
}

/* The engine goes by the worker that has least. */
static const struct inventory *tightest_worker(const struct scene *scene) {
    const struct inventory *found = NULL;
    FOR_EACH(const struct process_state, state, scene->states)
        FOR_EACH(const struct inventory, device, state->devices)
            if (is_measured(device) && is_workers_card(state, device) &&
                (!found || room_on(device) < room_on(found)))
                found = device;
    return found;
}

static bool holds_extensible_cache(const struct server *server) {
    FOR_EACH(const struct allocation, allocation, server->device->live)
        if (allocation->api == API_MEM_CREATE && !allocation->pool &&
            is_in_worker(server->analysis->process, allocation->site) &&
            identity_in(server->analysis, allocation).role == ROLE_KV_CACHE)
            return true;
    return false;
}

/* It sets the cap as it sizes that cache, and lifts it whenever it releases that. */
static bool is_at_own_cap(const struct server *server) {
    const struct refusal *request = server->analysis->request;
    if (!request->pool || request->driver_refusals || !request->pool->framework->words.set_cap)
        return false;
    bool has_started = server->phase == PHASE_SERVING || server->phase == PHASE_NONE;
    return server_number(server, "torch_memory_limit") ||
           (has_started && holds_extensible_cache(server));
}

/* The trace does not have the cap, so shortage_of() could not measure this by itself. */
static void measure_shortage_at_cap(const struct server *server) {
    struct analysis *analysis = server->analysis;
    uint64_t held = analysis->request->pool_reserved, needed = bytes_from_driver(analysis);
    uint64_t cap = MAX(server_number(server, "torch_memory_limit"), held);
    uint64_t missing = bytes_less(needed, cap - held) ?: needed;
    struct shortage shortage = {
        cap, cap - held, needed, missing, .cure = missing, .is_at_limit = true, .is_sized = true};
    analysis->measured.shortage =
        analysis_own(analysis, g_memdup2(&shortage, sizeof shortage), g_free);
}

static void measure(struct server *server, const struct inventory *device) {
    const struct ledger *ledger = &device->ledger;
    server->device = device;
    server->capacity = device->card->capacity;
    server->room = room_on(device);
    server->others = ledger->other_processes != UNKNOWN_BYTES && ledger->other_processes
                         ? ledger->other_processes
                         : bytes_less(ledger->unattributed, CONTEXT_ALLOWANCE);
    server->weights =
        server_number(server, "model_memory_usage") ?: device->census.roles[ROLE_PARAMETER].bytes;
    server->cache_held = device->census.roles[ROLE_KV_CACHE].bytes;
    server->cache_wanted = server_number(server, "cache_bytes");
    server->peak = server_number(server, "reserved_headroom_bytes")
                       ?: server_number(server, "peak_activation_memory");
    server->is_at_own_cap = device == server->analysis->device && is_at_own_cap(server);
    if (server->is_at_own_cap && !shortage_of(server->analysis))
        measure_shortage_at_cap(server);
}

struct server server_of(struct analysis *analysis) {
    struct server server = {.analysis = analysis, .phase = phase_at(analysis->request)};
    read_settings(&server);
    const struct inventory *device = is_measured(analysis->device) ? analysis->device
                                     : server.phase == PHASE_CHECKING_CACHE
                                         ? tightest_worker(analysis->scene)
                                         : NULL;
    if (device)
        measure(&server, device);
    return server;
}

uint64_t server_missing(const struct server *server) {
    const struct shortage *shortage = shortage_of(server->analysis);
    return shortage ? shortage->missing : 0;
}

const char *phrase_missing(const struct server *server) {
    uint64_t cap = server_number(server, "torch_memory_limit");
    if (!server->is_at_own_cap)
        return phrase_shortage(shortage_of(server->analysis));
    if (!cap)
        return "vLLM itself caps PyTorch at about what the cache leaves, and this went beyond.";
    return phrase("vLLM itself caps PyTorch at %s, and that was %s too little.", phrase_bytes(cap),
                  phrase_bytes(server_missing(server)));
}
