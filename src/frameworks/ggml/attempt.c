#include "frameworks/ggml/attempt.h"

#include "base/sort.h"
#include "measure/shortage.h"

#include <sys/stat.h>

struct buffer {
    uint64_t offset, bytes;
    int ordinal;
    enum role role;
};

static struct purpose purpose_at(const struct analysis *analysis, struct trace_site site) {
    return purpose_in(catalog_native_stack(analysis->catalog, site.native_stack));
}

/* Newest first, from the refused one. Adapters come at no fixed point, and are left out. */
static GArray *list_buffers(const struct analysis *analysis, const struct attempt *attempt,
                            bool *has_adapter) {
    const struct refusal *request = analysis->request;
    GArray *buffers = g_array_new(false, false, sizeof(struct buffer));
    FOR_EACH(const struct inventory, device, analysis->state->devices)
        FOR_EACH(const struct allocation, allocation, device->live) {
            struct purpose purpose = purpose_at(analysis, allocation->site);
            struct buffer buffer = {allocation->offset, allocation->bytes, device->where,
                                    purpose.role};
            *has_adapter |= purpose.is_adapter;
            if (purpose.role && purpose.is_llamas && !purpose.is_adapter)
                g_array_append_val(buffers, buffer);
        }
    struct buffer refused = {request->offset, request->bytes, request->origin.device,
                             attempt->refused.role};
    if (!attempt->refused.is_adapter && !attempt->is_cudas_own)
        g_array_append_val(buffers, refused);
    SORT_BY(struct buffer, offset, descending, buffers);
    return buffers;
}

/* The order in which they are made. The last two may grow in turn. */
static int step_of(enum role role) {
    return role == ROLE_PARAMETER ? 0 : role == ROLE_KV_CACHE ? 1 : 2;
}

static struct card_use *card_with(struct attempt *attempt, int ordinal) {
    for (unsigned i = 0; i < attempt->card_count; i++)
        if (attempt->cards[i].ordinal == ordinal)
            return &attempt->cards[i];
    return NULL;
}

/* Going back in time, a step later than the one before it belongs to an earlier context. */
static void share_out(struct attempt *attempt, const GArray *buffers) {
    unsigned models = 0, contexts = 1;
    int newer = G_MAXINT;
    FOR_EACH(const struct buffer, buffer, buffers) {
        int step = step_of(buffer->role);
        contexts += step > newer;
        models += step == 0 && newer != 0;
        newer = step;
        struct card_use *card = card_with(attempt, buffer->ordinal);
        if (card && (step == 0 ? models : contexts) == 1) {
            card->wanted[buffer->role] += buffer->bytes;
            card->room += buffer->bytes;
        } else if (card == attempt->full) {
            attempt->earlier_bytes += buffer->bytes;
        }
    }
    const struct options *options = &attempt->options;
    attempt->earlier_contexts = contexts - 1;
    attempt->is_companion = attempt->refused.is_projector ||
                            (models > 1 && (options->has_draft || options->has_projector));
}

static void list_cards(const struct analysis *analysis, struct attempt *attempt) {
    const struct options *options = &attempt->options;
    FOR_EACH(const struct inventory, device, analysis->state->devices) {
        bool is_full = device->where == analysis->device->where;
        bool is_known = device->where >= 0 && device->ledger.free != UNKNOWN_BYTES;
        if (!is_full &&
            (options->has_one_card || !is_known || attempt->card_count >= MAX_CARDS - 1))
            continue;
        struct card_use *card = &attempt->cards[attempt->card_count++];
        *card = (struct card_use){.ordinal = device->where, .room = device->ledger.free};
        attempt->full = is_full ? card : attempt->full;
    }
    const char *visible = catalog_fact(analysis->catalog, "visible_devices") ?: "1";
    attempt->lacks_cards =
        !options->has_one_card &&
        (options->has_chosen_cards || g_ascii_strtoull(visible, NULL, 10) > attempt->card_count);
}

/* What the full card's room has to leave out: the request, which was counted as if it were held,
 * and all that is needed there besides. */
static uint64_t beyond_reach(struct analysis *analysis, const struct attempt *attempt,
                             bool has_adapter) {
    const struct shortage *shortage = shortage_of(analysis);
    if (attempt->is_cudas_own)
        return shortage->free + shortage->cure;
    uint64_t kept_back = shortage->needed > shortage->free
                             ? 0
                             : shortage->free - shortage->needed + shortage->missing;
    struct stat adapter = {0};
    if (attempt->options.adapter && !has_adapter && !attempt->refused.is_adapter)
        stat(attempt->options.adapter, &adapter);
    return analysis->request->bytes + kept_back + (uint64_t)adapter.st_size;
}

const struct attempt *attempt_of(struct analysis *analysis) {
    struct purpose refused = purpose_at(analysis, analysis->request->site);
    /* A context, a kernel's code or a library's workspace is no buffer, whoever asked for it. */
    bool is_cudas_own = !refused.role || !analysis->request->bytes;
    if (!refused.is_llamas || (is_cudas_own && !analysis->device->live->len))
        return NULL;
    struct attempt *attempt = analysis_own(analysis, g_new(struct attempt, 1), g_free);
    *attempt = (struct attempt){.options = options_of(analysis, refused.role != ROLE_PARAMETER),
                                .refused = refused,
                                .is_cudas_own = is_cudas_own};
    attempt->refused.role = is_cudas_own ? ROLE_SCRATCH_POOL : refused.role;
    list_cards(analysis, attempt);
    bool has_adapter = false;
    g_autoptr(GArray) buffers = list_buffers(analysis, attempt, &has_adapter);
    share_out(attempt, buffers);
    struct card_use *full = card_with(attempt, analysis->device->where);
    full->room = bytes_less(full->room, beyond_reach(analysis, attempt, has_adapter));
    return attempt;
}
