/* A process that is no part of this run holds much of the card. */
#include "diagnose/findings.h"
#include "diagnose/phrases.h"
#include "diagnose/shortage.h"
#include "diagnose/tenants.h"

static const double ROOT_SHARE = 0.25, NOTABLE_SHARE = 0.05;

struct strangers {
    uint64_t bytes;
    unsigned count;
    const struct holder *largest; /* NULL if they cannot be listed */
};

static struct strangers listed_strangers(const struct scene *scene) {
    const struct usage *usage = scene->lead->usage;
    struct strangers strangers = {0};
    for (size_t i = 0; i < usage->holder_count; i++) {
        const struct holder *holder = &usage->holders[i];
        if (run_has_pid(scene, holder->pid))
            continue;
        strangers.bytes += holder->bytes;
        strangers.count++;
        if (!strangers.largest || holder->bytes > strangers.largest->bytes)
            strangers.largest = holder;
    }
    strangers.bytes = MIN(strangers.bytes, scene->lead->ledger.other_processes);
    return strangers;
}

/* What the card lacked at this process's first look at it, beyond the process's own memory. */
static uint64_t taken_on_arrival(const struct scene *scene) {
    const struct process *process = scene->lead_state->process;
    struct trace_reader reader = process->start;
    struct trace_record record;
    while (trace_reader_next(&reader, &record)) {
        if (record.type != RECORD_FREE_MEMORY || record.free_memory.ordinal != scene->lead->where)
            continue;
        struct memory *memory = memory_replay(process, record.offset, record.time_us);
        const struct usage *usage =
            g_hash_table_lookup(memory->usages, GINT_TO_POINTER(scene->lead->where));
        uint64_t accounted = usage->sample_free + usage->sample_footprint;
        memory_free(memory);
        return bytes_less(scene->lead->card->capacity, accounted);
    }
    return 0;
}

/* Memory that went missing later may be this process's own, taken by no recorded call. So may the
 * page cache, on a GPU that shares the host's RAM. */
static struct strangers inferred_strangers(const struct scene *scene) {
    const struct holdings *device = scene->lead;
    if (device->card->integrated || scene_lacks_ranks(scene) ||
        !is_share(device->ledger.unattributed, device->card->capacity, NOTABLE_SHARE))
        return (struct strangers){0};
    g_autoptr(GArray) tenants = tenants_of(scene);
    uint64_t now = device->ledger.unattributed;
    for (guint i = 1; i < tenants->len; i++)
        now = bytes_less(now, g_array_index(tenants, struct tenant, i).bytes);
    return (struct strangers){.bytes =
                                  bytes_less(MIN(now, taken_on_arrival(scene)), CONTEXT_ALLOWANCE)};
}

static void describe_listed(struct finding *finding, struct strangers strangers,
                            uint64_t capacity) {
    const struct holder *largest = strangers.largest;
    const char *name =
        phrase("pid %u%s", largest->pid, largest->name ? phrase(" (%s)", largest->name) : "");
    finding->summary = phrase(
        "Other processes held %s: %s%s. That is %s of the card.", phrase_bytes(strangers.bytes),
        name, strangers.count > 1 ? phrase(" and %u more", strangers.count - 1) : "",
        phrase_share(strangers.bytes, capacity));
    finding_advise(finding,
                   phrase("Wait for %s to end, or stop it if it is yours: that frees %s.", name,
                          phrase_bytes(largest->bytes)),
                   "stop-process", .number = largest->pid, .frees = largest->bytes);
}

static void describe_inferred(struct finding *finding, uint64_t bytes, uint64_t capacity) {
    finding->summary = phrase("At least %s, %s of the card, was taken before this process began to "
                              "use it, and still is.",
                              phrase_bytes(bytes), phrase_share(bytes, capacity));
    finding_add(finding->evidence, "The holder cannot be named from a container or under WSL.");
    finding_advise(finding,
                   phrase("Find it with nvidia-smi on the host, and wait for it or stop it: that "
                          "frees at least %s.",
                          phrase_bytes(bytes)),
                   "stop-process", .frees = bytes);
}

bool diagnose_other_process(const struct scene *scene, struct finding *finding) {
    struct shortage shortage;
    if (!shortage_at(scene, &shortage))
        return false;
    struct strangers strangers = shortage.device->usage->holders_offset ? listed_strangers(scene)
                                                                        : inferred_strangers(scene);
    bool is_much = is_share(strangers.bytes, shortage.capacity, ROOT_SHARE);
    bool is_enough = strangers.bytes >= shortage.missing;
    if (!is_much && !(is_enough && is_share(strangers.bytes, shortage.capacity, NOTABLE_SHARE)))
        return false;

    finding->headline = phrase("another process holds %s of the card", is_much ? "much" : "part");
    finding->only_contributes = !is_much || !is_enough;
    finding_add(finding->evidence, phrase("This process held %s. %s",
                                          phrase_bytes(usage_footprint(shortage.device->usage)),
                                          phrase_shortage(&shortage)));
    if (strangers.largest)
        describe_listed(finding, strangers, shortage.capacity);
    else
        describe_inferred(finding, strangers.bytes, shortage.capacity);
    finding_advise(finding, "Or choose a card that is free, with CUDA_VISIBLE_DEVICES.",
                   "other-card");
    if (!is_enough && strangers.largest)
        finding_add(finding->will_not_help,
                    phrase("An empty card alone: %s would still be missing.",
                           phrase_bytes(shortage.missing - strangers.bytes)));
    else if (shortage.device->has_pool)
        finding_add(finding->will_not_help,
                    "empty_cache(): it cannot free another process's memory.");
    return true;
}
