/* vLLM cannot have back what it gave up to sleep. Its extensible KV cache has no tensors that stay,
 * so the trace alone does not show that one to be asleep. */
#include "advice/waking.h"
#include "causes/cause.h"
#include "frameworks/vllm/flags.h"

struct figures {
    uint64_t missing, asleep, woken, never_asleep;
    struct sleepers sleepers;
    struct shortage shortage;
    struct server server;
};

static enum weight detect(struct analysis *analysis, struct figures *figures) {
    struct server server = figures->server = server_of(analysis);
    if (server.phase != PHASE_WAKING || !shortage_of(analysis))
        return ABSENT;
    struct sleepers *sleepers = &figures->sleepers;
    *sleepers = sleepers_of(analysis);
    if (server.is_extensible)
        sleepers->asleep += bytes_less(server.cache_wanted, server.cache_held);
    sleepers->asleep = MAX(sleepers->asleep, analysis->request->bytes);

    struct shortage *shortage = &figures->shortage;
    *shortage = *shortage_of(analysis);
    if (sleepers->asleep > shortage->free) {
        shortage->needed = sleepers->asleep;
        shortage->missing = sleepers->asleep - shortage->free;
        shortage->cure = shortage->missing + driver_slack(shortage->capacity);
    }
    figures->missing = shortage->missing;
    figures->asleep = sleepers->asleep;
    figures->woken = sleepers->woken;
    figures->never_asleep = sleepers->never_asleep;
    return ROOT;
}

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    const struct server *server = &figures->server;
    const struct shortage *shortage = &figures->shortage;
    finding->headline = "vLLM has no room to wake";
    finding->summary = phrase_waking(&figures->sleepers, shortage);
    describe_others(server, finding);
    /* Once it is awake, its steps need their room too. */
    struct smaller_cache smaller =
        cache_smaller_by(server, server->cache_wanted, shortage->cure + server->peak);
    if (smaller.frees)
        advise_smaller_cache(server, smaller, finding);
    advise_making_room_to_wake(analysis, &figures->sleepers, shortage, finding);
    if (finding->remedies->len == 0)
        advise_using_less(shortage, finding);
}

DEFINE_CAUSE(vllm_waking, FIGURE(missing), FIGURE(asleep), FIGURE(woken), FIGURE(never_asleep));
