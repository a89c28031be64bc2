#include "record/feeds/xla/xla_hooks.h"

#include "record/core/hook_guard.h"
#include "record/feeds/xla/client.h"
#include "record/feeds/xla/failures.h"
#include "record/feeds/xla/plugin.h"
#include "record/feeds/xla/steps.h"
#include "record/names/naming_records.h"

#include <stdlib.h>

/* XLA does not work in a forked child, where the feed's locks may be held for good. */
static bool is_forked;

static void note_fork(void) { is_forked = true; }

static void see_copy(pjrt_error *error, pjrt_buffer *source, pjrt_device *device,
                     pjrt_buffer *made) {
    struct array original = array_of(source);
    if (!error) {
        arrays_add(made, original);
    } else if (!original.has_error) {
        struct array_shape shape = array_shape_of(source);
        failure_see(error, &(struct work){"transfer", device, .shape = &shape});
    }
}

static void see_new(pjrt_error *error, struct array_shape shape, pjrt_device *device,
                    pjrt_memory *memory, pjrt_buffer *made) {
    if (error)
        failure_see(error, &(struct work){"transfer", memory ? plugin_device_of(memory) : device,
                                          .shape = &shape});
    else
        arrays_add(made, (struct array){0});
}

/* The new array has the old one's memory. */
static void see_handing_over(pjrt_error *error, pjrt_buffer *source, pjrt_buffer *made) {
    struct array original = array_of(source);
    if (error || !original.block || !ASK(Buffer_IsDeleted, .buffer = source).is_deleted)
        return;
    arrays_remove(source);
    arrays_add(made, original);
}

static void see_compilation(pjrt_error *error) {
    if (error)
        failure_see(error, &(struct work){.kind = "compilation"});
}

static void see_reading(pjrt_error *error) {
    if (error)
        steps_see_error_read(error);
}

struct listener {
    pjrt_callback callback;
    void *context;
};

static void tell_listener(pjrt_error *error, void *context) {
    struct listener listener = *(struct listener *)context;
    free(context);
    see_reading(error);
    listener.callback(error, listener.context);
}

/* jaxlib's own struct stays as it is. */
static pjrt_error *on_Event_OnReady(void *untyped) {
    const struct pjrt_Event_OnReady *call = untyped;
    bool is_watched = !is_forked && call->head.size == sizeof *call;
    struct listener *listener = is_watched ? malloc(sizeof *listener) : NULL;
    if (!listener)
        return plugin->entries[PJRT_Event_OnReady](untyped);
    *listener = (struct listener){call->callback, call->context};
    pjrt_error *error = plugin->entries[PJRT_Event_OnReady](
        &(struct pjrt_Event_OnReady){call->head, call->event, tell_listener, listener});
    if (error)
        free(listener);
    return error;
}

/* PJRT's sizes leave out the padding at a struct's end. */
#define HAS_ALL_FIELDS(call) ((call)->head.size > sizeof *(call) - sizeof(void *))

/* X(name, what comes before the real call, what comes after). They see `call`, and then `error`. */
/* clang-format off */
#define HOOKS(X) \
    X(Event_Error, , see_reading(error)) \
    X(Event_Await, , see_reading(error)) \
    X(Client_Create, , if (!error) client_see_creation(call)) \
    X(Client_Destroy, steps_forget(); client_see_destruction(call->client), ) \
    X(Client_Compile, , see_compilation(error)) \
    X(Client_Load, , see_compilation(error)) \
    X(Executable_DeserializeAndLoad, , see_compilation(error)) \
    X(LoadedExecutable_Destroy, executable_forget(call->executable), ) \
    X(LoadedExecutable_Execute, , steps_see_dispatch(call, error)) \
    X(Client_BufferFromHostBuffer, , \
      see_new(error, array_shape(call->type, call->sizes, call->rank), call->device, \
              call->memory, call->made)) \
    X(Client_CreateUninitializedBuffer, , \
      see_new(error, array_shape(call->type, call->sizes, call->rank), call->device, \
              call->memory, call->made)) \
    X(Client_CreateBuffersForAsyncHostToDevice, , \
      if (error) see_new(error, (struct array_shape){0}, NULL, call->memory, NULL)) \
    X(AsyncHostToDeviceTransferManager_RetrieveBuffer, , \
      if (!error) arrays_add(call->made, (struct array){0})) \
    X(Buffer_CopyToDevice, , see_copy(error, call->buffer, call->device, call->made)) \
    X(Buffer_CopyToMemory, , \
      see_copy(error, call->buffer, error ? plugin_device_of(call->memory) : NULL, call->made)) \
    X(Buffer_DonateWithControlDependency, , see_handing_over(error, call->buffer, call->made)) \
    X(Buffer_Bitcast, , see_handing_over(error, call->buffer, call->made)) \
    X(Buffer_IsDeleted, if (naming_is_open()) block_in_hand = array_of(call->buffer).block, ) \
    X(Buffer_Delete, arrays_remove(call->buffer), ) \
    X(Buffer_Destroy, arrays_remove(call->buffer), )

#define DEFINE_HOOK(name, before, after) \
    static pjrt_error *on_##name(void *untyped) { \
        const struct pjrt_##name *call = untyped; \
        if (is_forked || hook_guard_is_up() || !HAS_ALL_FIELDS(call)) \
            return plugin->entries[PJRT_##name](untyped); \
        before; \
        pjrt_error *error = plugin->entries[PJRT_##name](untyped); \
        int saved_errno = errno; \
        after; \
        errno = saved_errno; \
        return error; \
    }
HOOKS(DEFINE_HOOK)
/* clang-format on */

void xla_hooks_install(struct pjrt_table *copy, size_t entry_count) {
#define PLACE_HOOK(name, before, after) [PJRT_##name] = on_##name,
    static const pjrt_function hooks[] = {[PJRT_Event_OnReady] = on_Event_OnReady,
                                          HOOKS(PLACE_HOOK)};
    for (size_t i = 0; i < entry_count && i < sizeof hooks / sizeof *hooks; i++)
        if (hooks[i] && copy->entries[i])
            copy->entries[i] = hooks[i];
    pthread_atfork(NULL, NULL, note_fork);
}
