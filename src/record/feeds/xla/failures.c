#include "record/feeds/xla/failures.h"

#include "record/core/hook_guard.h"
#include "record/core/session.h"
#include "record/events/pool_events.h"
#include "record/events/raised_errors.h"
#include "record/events/refusals.h"
#include "record/events/reporter.h"
#include "record/feeds/xla/client.h"
#include "record/feeds/xla/messages.h"
#include "record/feeds/xla/plugin.h"
#include "record/names/naming.h"
#include "record/names/naming_records.h"
#include "record/process/startup.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* The autotuner quotes a whole instruction before it gives its reason. */
enum { LONGEST_MESSAGE = 1 << 16, REMEMBERED_SIZES = 256 };

struct failure {
    const struct work *work;
    uint64_t bytes;
    const char *part; /* of the work: "array", "temporaries" or "unknown" */
    const struct array_shape *shape;
    struct pjrt_Device_MemoryStats stats;
};

/* The latest failures, by the size in their messages. */
static struct { _Atomic uint64_t bytes, time_us; } known[REMEMBERED_SIZES];
static _Atomic unsigned known_count;

static struct stated_refusal read_error(pjrt_error *error) {
    char *message = malloc(LONGEST_MESSAGE);
    if (!message)
        return (struct stated_refusal){0};
    plugin_copy_message(error, message, LONGEST_MESSAGE);
    struct stated_refusal stated = refusal_stated_in(message);
    free(message);
    return stated;
}

bool is_pools_refusal(pjrt_error *error) { return read_error(error).bytes; }

bool failure_is_known(pjrt_error *error) {
    uint64_t bytes = read_error(error).bytes;
    for (size_t i = 0; i < REMEMBERED_SIZES; i++)
        if (known[i].bytes == bytes)
            return true;
    return false;
}

/* Returns whether it repeats a recent one. A loop that does not look at its results is refused at
 * every turn, each time after a wait that outlasts the reporter's pause, and sees one error. */
static bool remember(uint64_t bytes) {
    uint64_t now_us = microseconds_since_startup();
    size_t slot = 0;
    while (slot < REMEMBERED_SIZES && known[slot].bytes != bytes)
        slot++;
    bool is_repeat =
        slot < REMEMBERED_SIZES && trace_within_blame_window(known[slot].time_us, now_us);
    slot = slot < REMEMBERED_SIZES ? slot : known_count++ % REMEMBERED_SIZES;
    known[slot].bytes = bytes;
    known[slot].time_us = now_us;
    return is_repeat;
}

/* The message's size is rounded, and the part of the work that it stands for has the true one. */
static struct failure refused_part(const struct work *work, const struct stated_refusal *stated) {
    const struct executable *step = work->executable;
    struct failure failure = {.work = work, .bytes = stated->bytes, .part = "unknown"};
    if (step && could_be_stated(step->temporaries, stated)) {
        failure.bytes = step->temporaries;
        failure.part = "temporaries";
        return failure;
    }
    const struct array_shape *shapes = step ? step->output_shapes : work->shape;
    for (size_t i = 0; i < (step ? step->output_count : shapes != NULL); i++)
        if (could_be_stated(shapes[i].bytes, stated))
            return (struct failure){work, shapes[i].bytes, "array", .shape = &shapes[i]};
    return failure;
}

/* The arguments that were kept, although an output of the same shape could take their place. */
static uint64_t donatable_bytes(const struct work *work) {
    const struct executable *step = work->executable;
    bool *is_taken = calloc(step->output_count + 1, sizeof *is_taken);
    uint64_t bytes = 0;
    /* Those that are donated take theirs first. */
    for (size_t turn = 0; is_taken && turn < 2 * work->argument_count; turn++) {
        const struct argument *argument = &work->arguments[turn % work->argument_count];
        if (argument->is_donated != (turn < work->argument_count) || !argument->array.block)
            continue;
        size_t i = 0;
        while (i < step->output_count &&
               (is_taken[i] || step->output_shapes[i].likeness != argument->array.likeness))
            i++;
        if (i < step->output_count) {
            is_taken[i] = true;
            bytes += argument->is_donated ? 0 : argument->array.bytes;
        }
    }
    free(is_taken);
    return bytes;
}

static uint64_t donated_bytes(const struct work *work) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < work->argument_count; i++)
        bytes += work->arguments[i].is_donated ? work->arguments[i].array.bytes : 0;
    return bytes;
}

static const char *write_number(char *text, size_t size, uint64_t number) {
    (void)snprintf(text, size, "%" PRIu64, number);
    return text;
}

#define DIGITS(number) write_number((char[24]){0}, 24, (uint64_t)(number))
#define RECORD_FACT_OF_KIND(...)                                                                   \
    do {                                                                                           \
        const char *const texts[] = {__VA_ARGS__};                                                 \
        record_program_fact(texts, sizeof texts / sizeof *texts);                                  \
    } while (0)

static uint64_t value_of(struct pjrt_figure figure) {
    return figure.is_set && figure.value > 0 ? (uint64_t)figure.value : 0;
}

static void describe(const void *context) {
    const struct failure *failure = context;
    const struct work *work = failure->work;
    const struct executable *step = work->executable;
    /* clang-format off */
    RECORD_FACT_OF_KIND("xla_failure",
                        "work", work->kind,
                        "part", failure->part,
                        "is_past", DIGITS(work->is_past),
                        "largest_hole", DIGITS(value_of(failure->stats.largest_hole)));
    if (step)
        RECORD_FACT_OF_KIND("xla_step",
                            "name", step->name,
                            "arguments", DIGITS(step->arguments),
                            "outputs", DIGITS(step->outputs),
                            "aliased", DIGITS(step->aliased),
                            "temporaries", DIGITS(step->temporaries),
                            "donated", DIGITS(donated_bytes(work)),
                            "donatable", DIGITS(donatable_bytes(work)));
    /* clang-format on */
}

static void name_and_report(const struct failure *failure, bool is_repeat) {
    HOOK_GUARD;
    naming_preface = (struct preface){describe, failure};
    if (session_is_recording() && naming_is_due())
        naming_run();
    if (naming_preface.write) {
        record_naming_start();
        record_naming_end("");
    }
    if (!is_repeat)
        reporter_failure();
}

void failure_see(pjrt_error *error, const struct work *work) {
    struct stated_refusal stated = read_error(error);
    if (!stated.bytes) {
        /* CUDA itself, a library or the host's pool may just have been refused. */
        if (refusals_own_is_open())
            raised_errors_give_up();
        return;
    }
    bool is_repeat = remember(stated.bytes);
    bool names_device = stated.device != TRACE_NO_DEVICE;
    pjrt_device *device =
        names_device || !work->device ? client_device(stated.device) : work->device;
    struct failure failure = refused_part(work, &stated);
    if (device)
        failure.stats = ASK(Device_MemoryStats, .device = device);
    uint64_t limit = failure.stats.reserved.is_set ? value_of(failure.stats.limit) : 0;
    struct pool_request request = {XLA_POOL, plugin_ordinal(device), TRACE_NO_STREAM, failure.bytes,
                                   failure.shape ? &failure.shape->stated : NULL};
    refusals_close_on(request.device);
    record_limited_pool_oom(&request, (uint64_t)failure.stats.in_use,
                            value_of(failure.stats.reserved), limit);
    if (raised_errors_raise_own())
        name_and_report(&failure, is_repeat);
}
