#include "record/events/refusals.h"

#include "record/core/hook_guard.h"
#include "record/core/session.h"
#include "record/process/startup.h"
#include "record/process/thread_id.h"
#include "record/python/backward.h"
#include "record/python/python_stack.h"

#include <stdatomic.h>

enum { MAX_OPEN = 256 };

struct slot {
    _Atomic pid_t thread; /* 0 if the slot is free */
    _Atomic uint64_t time_us;
    _Atomic int device;
};

static struct slot slots[MAX_OPEN];
static _Atomic unsigned turns;
static _Atomic int open_count;
static __thread struct slot *own_slot; /* it may since have gone to another thread */

static _Atomic enum trace_memory latest_memory;
static _Atomic int latest_device;
static _Atomic uint64_t latest_bytes, latest_free_bytes, latest_us;

static bool close_slot(struct slot *slot, pid_t thread) {
    if (!slot || !thread || slot->thread != thread ||
        !atomic_compare_exchange_strong(&slot->thread, &thread, 0))
        return false;
    open_count--;
    return true;
}

/* Slots are given out in turn, passing over those in use unless all are. */
void refusals_open(struct refusal_figures figures) {
    close_slot(own_slot, thread_id());
    int tries = 0;
    do
        own_slot = &slots[turns++ % MAX_OPEN];
    while (own_slot->thread && ++tries <= MAX_OPEN);
    own_slot->time_us = microseconds_since_startup();
    own_slot->device = figures.device;
    if (!atomic_exchange(&own_slot->thread, thread_id()))
        open_count++;
    latest_us = own_slot->time_us;
    latest_memory = figures.memory;
    latest_device = figures.device;
    latest_bytes = figures.bytes;
    latest_free_bytes = figures.free_bytes;
}

static bool is_recent(const struct slot *slot, uint64_t within_us) {
    return slot && slot->thread && microseconds_since_startup() <= slot->time_us + within_us;
}

static struct slot *newest(void) {
    struct slot *found = NULL;
    for (struct slot *slot = slots; slot < slots + MAX_OPEN; slot++)
        if (slot->thread && (!found || slot->time_us > found->time_us))
            found = slot;
    return found;
}

/* Closes this thread's refusal, or else the newest, if it is no older than that. Returns its
 * thread, or 0. */
static pid_t close_recent(uint64_t within_us) {
    if (is_recent(own_slot, within_us) && close_slot(own_slot, thread_id()))
        return thread_id();
    struct slot *slot = newest();
    pid_t other = is_recent(slot, within_us) ? slot->thread : 0;
    return close_slot(slot, other) ? other : 0;
}

static RARE_PATH void close_as_recovered(void) {
    if (close_slot(own_slot, thread_id()) && session_is_locked())
        session_write_numbers(RECORD_OUTCOME, NUMBERS((uint64_t)thread_id(), OUTCOME_RECOVERED, 0));
}

void note_recovery(void) {
    if (open_count > 0)
        close_as_recovered();
}

bool record_raised(uint64_t within_us, const char *disguise) {
    HOOK_GUARD;
    const struct python *python = python_find();
    bool is_locked = session_lock();
    /* An error in the backward pass is raised on the thread that called backward(). */
    pid_t refused = close_recent(within_us);
    if (refused && is_locked) {
        uint32_t python_stack = python_stack_intern(python, backward_caller());
        struct encoder *fields = session_fields();
        encode_numbers(fields, NUMBERS((uint64_t)refused, OUTCOME_RAISED, python_stack));
        encode_string(fields, disguise);
        session_write(RECORD_OUTCOME);
    }
    session_unlock();
    return refused;
}

void refusals_close_on(int device) {
    for (struct slot *slot = slots; open_count > 0 && slot < slots + MAX_OPEN; slot++)
        if (slot->device == device)
            close_slot(slot, slot->thread);
}

bool refusals_own_is_open(void) { return own_slot && own_slot->thread == thread_id(); }

bool refusals_any_recent(uint64_t within_us) {
    return open_count > 0 && is_recent(newest(), within_us);
}

bool refusals_any_made(uint64_t within_us) {
    return latest_us && microseconds_since_startup() <= latest_us + within_us;
}

struct refusal_figures refusals_latest(void) {
    return (struct refusal_figures){latest_memory, latest_device, latest_bytes, latest_free_bytes};
}

void refusals_forget(void) {
    for (struct slot *slot = slots; open_count > 0 && slot < slots + MAX_OPEN; slot++)
        slot->thread = 0;
    open_count = 0;
    latest_us = 0;
}
