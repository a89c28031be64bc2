#include "record/feeds/xla/steps.h"

#include "record/events/refusals.h"
#include "record/feeds/xla/client.h"
#include "record/feeds/xla/failures.h"
#include "record/feeds/xla/plugin.h"
#include "record/process/escape.h"
#include "record/python/python.h"

#include <pthread.h>
#include <stdlib.h>

/* XLA lets a device have 32 in flight. Only a stuck device leads to more than this. */
enum { MOST_UNSETTLED = 1024 };

/* On one device. */
struct step {
    uint64_t number; /* the same on each */
    pjrt_event *done;
    pjrt_error *error;
    struct step *next;
    struct work work;
    struct argument arguments[];
};

/* Oldest first. */
struct queue {
    struct step *first, **end;
    size_t count;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct queue unsettled = {.end = &unsettled.first};

static void append(struct queue *queue, struct step *step) {
    step->next = NULL;
    *queue->end = step;
    queue->end = &step->next;
    queue->count++;
}

static struct step *take_at(struct queue *queue, struct step **link) {
    struct step *step = *link;
    *link = step->next;
    if (!step->next)
        queue->end = link;
    queue->count--;
    return step;
}

static void step_free(struct step *step) {
    if (step->done)
        ASK(Event_Destroy, .event = step->done);
    plugin_destroy_error(step->error);
    executable_release(step->work.executable);
    free(step);
}

/* Returns whether it is done, and then leaves any error in it. */
static bool poll_step(struct step *step) {
    if (step->done && plugin_is_ready(step->done)) {
        step->error = plugin_take_error(step->done);
        step->done = NULL;
    }
    return !step->done;
}

static bool follows_from(const struct step *step, const struct queue *failed) {
    for (const struct step *earlier = failed->first; earlier; earlier = earlier->next) {
        bool follows = earlier->number == step->number;
        for (size_t i = 0; i < step->work.argument_count; i++)
            follows |= step->arguments[i].array.step == earlier->number;
        if (follows)
            return true;
    }
    return false;
}

/* Moves out those that have failed, and with no error those that follow from them. */
static void take_failed(struct queue *failed) {
    pthread_mutex_lock(&mutex);
    for (struct step **link = &unsettled.first; *link;) {
        if (follows_from(*link, failed)) {
            plugin_destroy_error((*link)->error);
            (*link)->error = NULL;
            append(failed, take_at(&unsettled, link));
        } else if (!poll_step(*link)) {
            link = &(*link)->next;
        } else if ((*link)->error) {
            append(failed, take_at(&unsettled, link));
        } else {
            step_free(take_at(&unsettled, link));
        }
    }
    pthread_mutex_unlock(&mutex);
}

static __thread pjrt_error *error_being_read;

/* A second reader waits here, or the program might end before the first has reported. */
static void report_failed(void) {
    static pthread_mutex_t reporting = LONG_HELD_MUTEX_INITIALIZER;
    struct queue failed = {.end = &failed.first};
    UNDO_ON_LEAVING(unlock_if_own, &reporting);
    pthread_mutex_lock(&reporting);
    take_failed(&failed);
    for (const struct step *step = failed.first; step; step = step->next)
        arrays_fail_outputs_of(step->number);
    while (failed.first) {
        struct step *step = take_at(&failed, &failed.first);
        step->work.is_past = true;
        if (step->error)
            failure_see(step->error, &step->work);
        else
            refusals_close_on(plugin_ordinal(step->work.device));
        step_free(step);
    }
    if (error_being_read && !failure_is_known(error_being_read))
        failure_see(error_being_read, &(struct work){.kind = "other"});
}

static void settle_all(pjrt_error *being_read) {
    error_being_read = being_read;
    python_without_gil(report_failed);
}

static void settle_oldest(void) {
    pthread_mutex_lock(&mutex);
    while (unsettled.first && (poll_step(unsettled.first) ? !unsettled.first->error
                                                          : unsettled.count > MOST_UNSETTLED))
        step_free(take_at(&unsettled, &unsettled.first));
    bool has_failed = unsettled.first && unsettled.first->error;
    pthread_mutex_unlock(&mutex);
    if (has_failed)
        settle_all(NULL);
}

void steps_see_error_read(pjrt_error *error) {
    if (is_pools_refusal(error))
        settle_all(error);
}

void steps_forget(void) {
    pthread_mutex_lock(&mutex);
    while (unsettled.first)
        step_free(take_at(&unsettled, &unsettled.first));
    pthread_mutex_unlock(&mutex);
}

static pjrt_device *device_of(const struct pjrt_LoadedExecutable_Execute *call, size_t index) {
    if (call->only_device)
        return call->only_device;
    struct pjrt_LoadedExecutable_AddressableDevices all =
        ASK(LoadedExecutable_AddressableDevices, .executable = call->executable);
    return index < all.count ? all.devices[index] : NULL;
}

/* Returns whether any has an error in place of a value. */
static bool read_arguments(struct step *step, pjrt_buffer *const *buffers) {
    bool has_error = false;
    for (size_t i = 0; i < step->work.argument_count; i++) {
        struct array array = array_of(buffers[i]);
        step->arguments[i] = (struct argument){
            array, array.block && ASK(Buffer_IsDeleted, .buffer = buffers[i]).is_deleted};
        has_error |= array.has_error;
    }
    return has_error;
}

static struct step *step_new(const struct pjrt_LoadedExecutable_Execute *call, size_t index,
                             const struct executable *executable, uint64_t number) {
    struct step *step = malloc(sizeof *step + call->argument_count * sizeof *step->arguments);
    if (step)
        *step = (struct step){.number = number,
                              .work = {.kind = "step",
                                       .device = device_of(call, index),
                                       .executable = executable_hold_again(executable),
                                       .arguments = step->arguments,
                                       .argument_count = call->argument_count}};
    return step;
}

/* `outputs` is NULL if the call returned an error. One failure is enough for all the devices. */
static void see_step(struct step *step, pjrt_buffer *const *arguments, pjrt_buffer *const *outputs,
                     pjrt_error *returned, bool *has_reported) {
    const struct executable *executable = step->work.executable;
    client_note_use(step->work.device);
    if (outputs && executable->output_count)
        step->done = ASK(Buffer_ReadyEvent, .buffer = outputs[0]).event;
    poll_step(step);
    pjrt_error *error = returned ?: step->error;
    if (error)
        settle_all(NULL); /* it may be an earlier step's */
    bool inherits_error = read_arguments(step, arguments);
    if (error && !inherits_error && !*has_reported) {
        failure_see(error, &step->work);
        *has_reported = true;
    } else if (error) {
        refusals_close_on(plugin_ordinal(step->work.device));
    }
    for (size_t i = 0; i < step->work.argument_count; i++)
        if (step->arguments[i].is_donated)
            arrays_remove(arguments[i]);
    if (outputs && (error || inherits_error))
        arrays_add_errors(outputs, executable->output_count);
    else if (!error)
        arrays_add_outputs(outputs, executable, plugin_ordinal(step->work.device), step->number);
    if (!step->done || inherits_error) {
        step_free(step);
        return;
    }
    pthread_mutex_lock(&mutex);
    append(&unsettled, step);
    pthread_mutex_unlock(&mutex);
}

void steps_see_dispatch(const struct pjrt_LoadedExecutable_Execute *call, pjrt_error *error) {
    static _Atomic uint64_t count;
    settle_oldest();
    const struct executable *executable = executable_hold(call->executable);
    if (!executable) {
        if (error)
            failure_see(error, &(struct work){.kind = "other"});
        return;
    }
    uint64_t number = ++count;
    bool has_reported = false;
    for (size_t i = 0; i < call->device_count; i++) {
        struct step *step = step_new(call, i, executable, number);
        if (step)
            see_step(step, call->argument_count ? call->arguments[i] : NULL,
                     error ? NULL : call->outputs[i], error, &has_reported);
    }
    executable_release(executable);
}
