#include "output/text/run.h"

#include "base/sort.h"
#include "output/text/inventory.h"
#include "scene/cards.h"
#include "trace/api_names.h"

enum { FIRST_SCREEN_PROCESSES = 4 };

const char *ending_of(const struct scene *scene, const struct process *process) {
    const struct trace_header *header = &process->header;
    if (header->ending == ENDING_EXITED)
        return phrase("exited with status %u", header->exit_status);
    if (header->ending == ENDING_ABORTED)
        return "aborted";
    if (header->ending == ENDING_KILLED)
        return phrase("was ended by signal %u", header->exit_status);
    if (process == scene->killed)
        return "was killed by the kernel";
    return process->running ? "is still running" : "left no record of how it ended";
}

void add_abrupt_endings(struct parts *parts, const struct scene *scene) {
    guint shown = 0;
    for (guint i = 0; i < scene->run->processes->len && shown < FIRST_SCREEN_PROCESSES; i++) {
        const struct process *process = scene->run->processes->pdata[i];
        if (process->header.ending == ENDING_EXITED || process->running || process->problem)
            continue;
        struct screen *screen =
            parts_add_item(parts, TOPIC_EVENT, shown, shown ? rank_of_item(shown) : RANK_ESSENTIAL);
        shown++;
        screen_line(screen, PLAIN, "  Process %s %s.", phrase_process(process),
                    ending_of(scene, process));
        FOR_EACH(const struct unreturned_call, unreturned, process->in_flight) {
            const struct trace_call *call = &unreturned->call;
            if (unreturned_index == 1) /* every thread may have been in one */
                screen = parts_add(parts, TOPIC_EVENT, RANK_NEVER);
            screen_put(
                screen, PLAIN, "    It was inside %s",
                process_call_name(process, call->site.native_stack, trace_api_name(call->api)));
            if (call->memory != MEMORY_NONE)
                screen_put(screen, PLAIN, ", for %s, from %s", phrase_bytes(call->bytes),
                           phrase_site(process->catalog, call->site));
            screen_line(screen, PLAIN, ".");
        }
    }
}

static const char *how_many_failed(struct head_count count) {
    return phrase("%s%u of %u processes failed", count.unknown ? "At least " : "", count.failed,
                  count.processes);
}

static bool has_failures_to_tell_apart(const struct run *run) {
    return run_head_count(run).processes > 1 && run->failures->len > 0;
}

void add_how_many_failed(struct parts *parts, const struct scene *scene) {
    if (!has_failures_to_tell_apart(scene->run))
        return;
    struct head_count count = run_head_count(scene->run);
    const struct refusal *first = scene->run->failures->pdata[0];
    const GArray *left_out = scene->run->left_out;
    const char *order = "";
    if (count.failed > 1 && left_out->len == 0)
        order = phrase("; the first was %s", phrase_process(first->process));
    else if (scene->failure && first->process != scene->failure->process)
        /* One that was left out may have been earlier still. */
        order = phrase("; before this one, %s", phrase_process(first->process));
    screen_line(parts_add(parts, TOPIC_SUMMARY, RANK_FIRST), PLAIN, "  %s%s.",
                how_many_failed(count), order);
}

void put_who_failed(struct screen *screen, const struct scene *scene) {
    if (!has_failures_to_tell_apart(scene->run))
        return;
    struct head_count count = run_head_count(scene->run);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) firsts = g_ptr_array_new();
    FOR_EACH(struct refusal, failure, scene->run->failures)
        if (g_hash_table_add(seen, failure->process))
            g_ptr_array_add(firsts, failure);
    screen_section(screen, phrase("%s%s", how_many_failed(count),
                                  firsts->len < count.failed ? ", among them"
                                  : firsts->len > 1          ? ", in this order"
                                                             : ""));
    for (guint i = 0; i < MIN(firsts->len, FIRST_SCREEN_PROCESSES); i++) {
        const struct refusal *failure = firsts->pdata[i];
        screen_line(screen, PLAIN, "    at %-9s %s, from %s%s",
                    phrase_duration(scene_time_us(scene, failure->process, failure->time_us)),
                    phrase_process(failure->process),
                    phrase_site(failure->process->catalog, failure->site),
                    failure->survived ? ", and went on" : "");
    }
}

struct card_row {
    const GArray *users;
    uint64_t interest;
};

/* The report's own card, then those that are shared, then the fullest. */
static GArray *cards_by_interest(const struct scene *scene, const GPtrArray *cards, guint rows) {
    GArray *all = g_array_new(false, false, sizeof(struct card_row));
    FOR_EACH(const GArray, users, cards) {
        uint64_t held = 0;
        bool is_lead = false;
        FOR_EACH(const struct card_user, user, users) {
            held += usage_footprint(user->device->usage);
            is_lead |= user->device == scene->lead;
        }
        uint64_t interest = is_lead ? UINT64_MAX : ((uint64_t)(users->len > 1) << 63) + held / 2;
        g_array_append_vals(all, &(struct card_row){users, interest}, 1);
    }
    if (rows < all->len)
        SORT_BY(struct card_row, interest, descending, all);
    return g_array_set_size(all, rows);
}

static int largest_user_first(const void *left, const void *right) {
    return descending(usage_footprint(((const struct card_user *)left)->device->usage),
                      usage_footprint(((const struct card_user *)right)->device->usage));
}

static void put_users(struct screen *screen, const GArray *all, guint rows) {
    g_autoptr(GArray) users = g_array_copy((GArray *)all);
    if (rows < users->len)
        g_array_sort(users, largest_user_first);
    uint64_t rest = 0;
    FOR_EACH(const struct card_user, user, users) {
        uint64_t bytes = usage_footprint(user->device->usage);
        if (user_index < rows)
            screen_line(screen, PLAIN, "    %11s  %s, as %s", phrase_bytes(bytes),
                        phrase_process(user->process), phrase_device(user->device->where));
        else
            rest += bytes;
    }
    if (rows < users->len)
        screen_line(screen, PLAIN, "    %11s  %u more together", phrase_bytes(rest),
                    users->len - rows);
}

void put_cards(struct screen *screen, const struct scene *scene, struct report_options options) {
    if (scene->states->len == 1)
        return;
    g_autoptr(GPtrArray) cards = cards_of(scene);
    guint entries = 0;
    FOR_EACH(const GArray, users, cards)
        entries += users->len;
    bool is_long = options.top && entries > 2 * (uint64_t)options.top;
    guint rows = is_long ? MIN(cards->len, (options.top + 2) / 3) : cards->len;
    g_autoptr(GArray) shown = cards_by_interest(scene, cards, rows);
    screen_section(screen, phrase("Cards, and what each process held on them%s",
                                  rows < cards->len ? phrase(": %u of %u", rows, cards->len) : ""));
    FOR_EACH(const struct card_row, row, shown) {
        const struct card *card = g_array_index(row->users, struct card_user, 0).device->card;
        screen_line(screen, PLAIN, "    %s  %s  %s", card->uuid ?: "unknown card", card->name ?: "",
                    phrase_bytes(card->capacity));
        put_users(screen, row->users, is_long ? options.top / 2 + 1 : row->users->len);
    }
}

static const char *outcome_of(const struct refusal *refusal) {
    if (refusal_is_failure(refusal))
        return "a failure";
    return refusal->outcome == REFUSAL_RECOVERED ? "the program went on" : "no sign of failure";
}

static void put_other_refusals(struct screen *screen, const struct scene *scene,
                               const struct process_state *state, struct report_options options) {
    const struct process *process = state->process;
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    FOR_EACH(struct refusal, refusal, process->refusals)
        if (refusal->time_us <= state->memory->end_us &&
            (scene->kind != AT_FAILURE || refusal != scene->failure))
            g_ptr_array_add(others, refusal);
    guint rows = report_rows(options, others->len);
    if (rows == 0)
        return;
    screen_section(screen, rows < others->len
                               ? phrase("Refusals so far, the last %u of %u", rows, others->len)
                               : "Refusals so far");
    for (guint i = others->len - rows; i < others->len; i++) {
        const struct refusal *refusal = others->pdata[i];
        screen_line(screen, PLAIN, "    %11s  %s at %s, from %s: %s", phrase_bytes(refusal->bytes),
                    refusal->memory == MEMORY_PINNED ? "to pin"
                    : refusal->memory == MEMORY_ADDRESSES
                        ? "of addresses"
                        : phrase("on %s", phrase_device(refusal->origin.device)),
                    phrase_duration(refusal->time_us), phrase_site(process->catalog, refusal->site),
                    outcome_of(refusal));
    }
}

static void put_host(struct screen *screen, const struct process_state *state) {
    const struct host_memory *host = &state->memory->host;
    if (!state->memory->host_offset)
        return;
    screen_line(screen, PLAIN, "    %-8s %s in use; %s", "RAM", phrase_bytes(host->resident),
                phrase_host_room(host));
    if (host->shared_used)
        screen_line(screen, PLAIN, "    %-8s %s of %s in use", "/dev/shm",
                    phrase_bytes(host->shared_used), phrase_bytes(host->shared_total));
}

static void put_fact(struct screen *screen, const struct catalog *catalog, const char *name) {
    const char *value = name ? catalog_fact(catalog, name) : NULL;
    if (value)
        screen_line(screen, PLAIN, "    %-8s %s", name, value);
}

static void put_facts(struct screen *screen, const struct catalog *catalog) {
    put_fact(screen, catalog, "command");
    put_fact(screen, catalog, "python");
    FOR_EACH(const struct framework, framework, frameworks)
        put_fact(screen, catalog, framework->package);
    put_fact(screen, catalog, "CUDA_VISIBLE_DEVICES");
    FOR_EACH(const struct framework, framework, frameworks)
        for (const char *const *name = framework->variables; name && *name; name++)
            put_fact(screen, catalog, *name);
    put_fact(screen, catalog, "XLA_PYTHON_CLIENT_MEM_FRACTION");
    put_fact(screen, catalog, "address_space_limit");
}

void put_process(struct screen *screen, const struct scene *scene,
                 const struct process_state *state, guint alike, struct report_options options) {
    const struct process *process = state->process;
    bool is_live_moment = scene->kind == AT_FAILURE || scene->kind == AT_ERROR;
    screen_section(screen,
                   phrase("Process: %s%s", phrase_process(process),
                          is_live_moment ? "" : phrase(", which %s", ending_of(scene, process))));
    if (alike)
        screen_line(screen, FAINT, "    It stands for %u more like it.", alike);
    put_facts(screen, process->catalog);
    if (state->memory->phase)
        screen_line(screen, PLAIN, "    %-8s %s", "phase", state->memory->phase);
    put_host(screen, state);
    put_other_refusals(screen, scene, state, options);
    FOR_EACH(const struct inventory, device, state->devices)
        if (device != scene->lead)
            put_inventory(screen, scene, state, device, options);
    /* PyTorch pins a few bytes to read any scalar back. */
    if (state->pinned != scene->lead &&
        state->pinned->usage->held.peak >= (options.top ? 1 << 20 : 1))
        put_inventory(screen, scene, state, state->pinned, options);
}
