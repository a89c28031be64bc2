#include "record/refusals.h"

#include "record/startup.h"

#include <string.h>

enum { MAX_OPEN = 256 };

/* Oldest first. */
static struct {
    pid_t thread;
    uint64_t time_us;
} open_refusals[MAX_OPEN];
static _Atomic size_t open_count;
static _Atomic uint64_t newest_open_us;

static _Atomic enum trace_memory latest_memory;
static _Atomic int latest_device;
static _Atomic uint64_t latest_bytes;

static pid_t close_at(size_t index) {
    pid_t thread = open_refusals[index].thread;
    size_t count = --open_count;
    memmove(&open_refusals[index], &open_refusals[index + 1],
            (count - index) * sizeof *open_refusals);
    newest_open_us = count ? open_refusals[count - 1].time_us : 0;
    return thread;
}

bool refusals_close(pid_t thread) {
    for (size_t i = 0; i < open_count; i++)
        if (open_refusals[i].thread == thread)
            return close_at(i);
    return false;
}

pid_t refusals_close_newest(void) { return open_count ? close_at(open_count - 1) : 0; }

void refusals_open(pid_t thread, enum trace_memory memory, int device, uint64_t bytes) {
    if (!refusals_close(thread) && open_count == MAX_OPEN)
        close_at(0);
    newest_open_us = microseconds_since_startup();
    open_refusals[open_count].thread = thread;
    open_refusals[open_count].time_us = newest_open_us;
    open_count++;
    latest_memory = memory;
    latest_device = device;
    latest_bytes = bytes;
}

bool refusals_any_open(void) { return open_count > 0; }

uint64_t refusals_newest_open_us(void) { return newest_open_us; }

struct refusal_figures refusals_latest(void) {
    return (struct refusal_figures){latest_memory, latest_device, latest_bytes};
}

void refusals_forget(void) { open_count = 0; }
