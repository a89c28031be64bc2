#include "fit/sharing.h"

static uint64_t start_of(const struct process *process) {
    return process_wall_us(process, process->first_us);
}

/* One that was killed has no ending, and may have held its memory until the trial was over. */
static bool may_be_there_at(const struct process *process, uint64_t wall_us) {
    return start_of(process) <= wall_us &&
           (process->header.ending == ENDING_NONE || wall_us <= process_over_at_us(process));
}

struct neighbours most_beside(const struct card_user *subject, const GArray *users,
                              uint64_t context) {
    struct neighbours most = {0};
    FOR_EACH(const struct card_user, newcomer, users) {
        uint64_t wall_us = start_of(newcomer->process);
        struct neighbours now = {0};
        if (!may_be_there_at(subject->process, wall_us))
            continue;
        FOR_EACH(const struct card_user, other, users)
            if (other != subject && may_be_there_at(other->process, wall_us)) {
                now.bytes += other->device->usage->held.peak + context;
                now.count++;
            }
        most = (struct neighbours){MAX(most.bytes, now.bytes), MAX(most.count, now.count)};
    }
    return most;
}

static uint64_t in_use_at(const struct card_user *user, uint64_t wall_us) {
    const struct process *process = user->process;
    struct memory *memory = memory_replay(process, SIZE_MAX, wall_us - process_wall_us(process, 0));
    const struct usage *usage = memory_usage_if_any(memory, user->device->where);
    uint64_t bytes = usage ? usage_in_use(usage)->now : 0;
    memory_free(memory);
    return bytes;
}

uint64_t most_seen_together(const GArray *users, uint64_t context) {
    uint64_t most = 0;
    FOR_EACH(const struct card_user, user, users) {
        const struct timeline *own = usage_in_use(user->device->usage);
        uint64_t wall_us =
            process_wall_us(user->process, MAX(own->peak_us, user->process->first_us));
        uint64_t sum = own->peak + context;
        FOR_EACH(const struct card_user, other, users)
            if (other != user && start_of(other->process) <= wall_us &&
                wall_us <= process_over_at_us(other->process))
                sum += in_use_at(other, wall_us) + context;
        most = MAX(most, sum);
    }
    return most;
}
