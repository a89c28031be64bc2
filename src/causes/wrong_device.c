/* Ranks of one run are on GPU 0, CUDA's default, though they have cards of their own or could. */
#include "causes/cause.h"
#include "measure/forecast.h"
#include "measure/history.h"
#include "measure/tenants.h"

#include <stdlib.h>

struct figures {
    uint64_t misplaced; /* what would leave this card */

    /* Either processes that have a card of their own are here too, */
    unsigned visitors;
    const struct process *first_visitor;
    bool is_own_request; /* the subject is one of them */
    const struct allocation *largest;
    struct catalog *largest_catalog;

    /* or ranks are piled here beside cards that none uses. */
    uint64_t ranks, unused_cards, others_hold;
};

/* How many processes use each card of this host, by UUID. */
static GHashTable *count_users(const struct analysis *analysis) {
    GHashTable *users = g_hash_table_new(NULL, NULL);
    FOR_EACH(const struct process_state, state, analysis->scene->states) {
        for (guint j = 0; is_neighbour(analysis, state->process) && j < state->devices->len; j++) {
            const char *uuid = ((const struct inventory *)state->devices->pdata[j])->card->uuid;
            guint count = GPOINTER_TO_UINT(g_hash_table_lookup(users, uuid));
            if (uuid)
                g_hash_table_insert(users, (void *)uuid, GUINT_TO_POINTER(count + 1));
        }
    }
    return users;
}

static bool is_only_holder(const struct analysis *analysis, const struct inventory *own) {
    FOR_EACH(const struct process_state, state, analysis->scene->states)
        FOR_EACH(const struct inventory, device, state->devices)
            if (device != own && device->card->uuid == own->card->uuid && device->usage->held.peak)
                return false;
    return own->card->uuid && own->usage->held.peak;
}

/* Others may have touched it, as a call for all devices does, and put nothing there. */
static bool has_own_card(const struct analysis *analysis, const struct tenant *tenant,
                         GHashTable *users) {
    FOR_EACH(const struct inventory, device, tenant->state->devices)
        if (GPOINTER_TO_UINT(g_hash_table_lookup(users, device->card->uuid)) == 1 ||
            (device != tenant->device && is_only_holder(analysis, device)))
            return true;
    return false;
}

static bool is_later_rank(const struct process *process) {
    const char *rank = catalog_fact(process->catalog, "LOCAL_RANK") ?: process_rank(process);
    return rank && strtol(rank, NULL, 10) > 0;
}

static void find_visitors(const struct analysis *analysis, const GArray *tenants, GHashTable *users,
                          struct figures *figures) {
    bool first_has_memory = false;
    for (guint i = 0; i < tenants->len; i++) {
        const struct tenant *tenant = &g_array_index(tenants, struct tenant, i);
        const struct process *process = tenant->state->process;
        if (tenant->device->where != 0 || !has_own_card(analysis, tenant, users) ||
            (process_rank(process) && !is_later_rank(process)))
            continue;
        if (figures->visitors++ == 0) {
            figures->first_visitor = process;
            figures->is_own_request = i == 0;
            first_has_memory = tenant->device->usage->held.peak;
        }
        figures->misplaced += tenant->bytes;
        const GPtrArray *live = tenant->device->live;
        const struct allocation *top = live->len ? live->pdata[0] : NULL;
        if (top && (!figures->largest || top->bytes > figures->largest->bytes)) {
            figures->largest = top;
            figures->largest_catalog = process->catalog;
        }
    }
    /* One unranked process with tensors here and elsewhere is a model spread out on purpose. */
    if (figures->visitors == 1 && !is_later_rank(figures->first_visitor) && first_has_memory)
        *figures = (struct figures){0};
}

static bool runs_same_code(const struct analysis *analysis, const struct tenant *other) {
    if (process_rank(other->state->process) && process_rank(analysis->process))
        return true;
    if (other->device->lines->len == 0)
        return false;
    const struct frame *line =
        g_array_index(other->device->lines, struct source_line_total, 0).place.user;
    const GArray *own = analysis->device->lines;
    for (guint i = 0; i < own->len; i++)
        if (is_same_line(g_array_index(own, struct source_line_total, i).place.user, line))
            return true;
    const GArray *refused = catalog_stack(analysis->catalog, analysis->request->site);
    return is_same_line(place_of(analysis->catalog, refused).user, line);
}

/* Ranks that share a card for want of others are where they belong. */
static void find_pile(const struct analysis *analysis, const GArray *tenants, GHashTable *users,
                      struct figures *figures) {
    const char *fact = catalog_fact(analysis->catalog, "visible_devices");
    uint64_t visible = MIN(strtoull(fact ?: "", NULL, 10), TRACE_MAX_DEVICES);
    guint unread = left_out_count_near(analysis->scene->run->left_out, NEAR_ON_OTHER_CARD);
    uint64_t unused = bytes_less(visible, g_hash_table_size(users) + unread), ranks = 1, held = 0;
    for (guint i = 1; i < tenants->len; i++) {
        const struct tenant *tenant = &g_array_index(tenants, struct tenant, i);
        if (tenant->device->where == 0 && runs_same_code(analysis, tenant)) {
            ranks++;
            held += tenant->bytes;
        }
    }
    if (analysis->device->where != 0 || ranks < 2 || unused == 0)
        return;
    uint64_t staying = (ranks + unused) / (unused + 1);
    *figures = (struct figures){.misplaced = held / (ranks - 1) * (ranks - staying),
                                .ranks = ranks,
                                .unused_cards = unused,
                                .others_hold = held};
}

static enum weight detect(struct analysis *analysis, struct figures *figures) {
    const GArray *tenants = tenants_of(analysis);
    if (tenants->len < 2)
        return ABSENT;
    g_autoptr(GHashTable) users = count_users(analysis);
    find_visitors(analysis, tenants, users, figures);
    if (!figures->visitors)
        find_pile(analysis, tenants, users, figures);
    if (figures->is_own_request)
        return ROOT;
    if (figures->misplaced < shortage_of(analysis)->missing ||
        !is_share_of_card(analysis, figures->misplaced, VISITORS_NOTABLE_SHARE))
        return ABSENT;
    bool is_most_of_lack =
        step_of(analysis)->is_known &&
        is_share(figures->misplaced, step_lacks(analysis), VISITORS_PART_OF_LACK);
    return is_most_of_lack || is_share_of_card(analysis, figures->misplaced, VISITORS_ROOT_SHARE)
               ? ROOT
               : CONTRIBUTES;
}

static const char *at_least(const struct analysis *analysis) {
    const GArray *left_out = analysis->scene->run->left_out;
    return left_out_count_near(left_out, NEAR_MAYBE_ON_CARD) ? "At least " : "";
}

/* Returns the loader that put their memory here, if one did. */
static const struct checkpoint_loader *describe_visitors(const struct analysis *analysis,
                                                         const struct figures *figures,
                                                         struct finding *finding) {
    struct trace_site site = figures->largest ? figures->largest->site : analysis->request->site;
    struct catalog *catalog = figures->largest_catalog ?: analysis->catalog;
    bool has_only_cache = false;
    if (!figures->largest && !figures->is_own_request) {
        site = history_largest_site(figures->first_visitor, 0);
        catalog = figures->first_visitor->catalog;
        has_only_cache = site.python_stack;
    }
    const char *who = figures->visitors == 1 ? phrase("A process with a card of its own (%s)",
                                                      phrase_process(figures->first_visitor))
                                             : phrase("%s%u processes with cards of their own",
                                                      at_least(analysis), figures->visitors);
    finding->summary =
        figures->misplaced
            ? phrase("%s held about %s on this one too%s.", who, phrase_bytes(figures->misplaced),
                     figures->is_own_request ? ", and asked it for more" : "")
            : phrase("%s asked this one for memory.", who);
    if (figures->largest)
        add_evidence(finding, "The largest part is from %s.", phrase_site(catalog, site));
    else if (has_only_cache)
        add_evidence(finding, "That is CUDA contexts, and the cache left by tensors from %s.",
                     phrase_site(catalog, site));
    else if (!figures->is_own_request)
        add_evidence(finding, "That is only CUDA contexts: any CUDA call made before the device is "
                              "set leaves one on GPU 0.");
    return checkpoint_loader_in(catalog_stack(catalog, site));
}

static void describe_pile(struct analysis *analysis, const struct figures *figures,
                          struct finding *finding) {
    finding->summary = phrase(
        "%s%" PRIu64 " ranks are all on GPU 0, while %s that they can see %s unused by this run.",
        at_least(analysis), figures->ranks, phrase_count(figures->unused_cards, "card"),
        figures->unused_cards == 1 ? "is" : "are");
    add_evidence(finding, "This one held about %s, and the rest about %s.",
                 phrase_bytes(g_array_index(tenants_of(analysis), struct tenant, 0).bytes),
                 phrase_bytes(figures->others_hold));
}

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    const struct checkpoint_loader *loader = NULL;
    finding->headline = "several ranks are using this one card";
    if (figures->visitors)
        loader = describe_visitors(analysis, figures, finding);
    else
        describe_pile(analysis, figures, finding);
    add_evidence(finding, "%s", phrase_shortage(shortage_of(analysis)));
    const char *gain =
        figures->misplaced ? phrase(": that frees about %s", phrase_bytes(figures->misplaced)) : "";
    if (loader && loader->restores_device) {
        advise(finding, REMEDY(MAP_LOCATION, .value = "cpu", .frees = figures->misplaced),
               "Pass %s to %s, which otherwise uses the card that a tensor was saved from%s.",
               loader->on_cpu, loader->call, gain);
        add_will_not_help(finding, "set_device alone: %s ignores it.", loader->call);
    } else {
        advise(finding, REMEDY(SET_DEVICE, .frees = figures->misplaced),
               "In each rank, call %s before anything else touches CUDA%s%s.",
               catalog_framework(analysis->catalog)->words.set_device, gain, *gain ? " here" : "");
    }
}

DEFINE_CAUSE(wrong_device, FIGURE(misplaced), FIGURE(visitors), FIGURE(ranks),
             FIGURE(unused_cards));
