#include "base/parallel.h"

#include "base/address_room.h"
#include "base/strings.h"

#include <glib.h>
#include <stdatomic.h>

/* Every rank of a job may be making its report at once. */
enum { MOST_THREADS = 8 };
/* A stack and an arena of malloc take 72 MiB of addresses, and keep them. Traces need them more. */
enum { ROOM_FOR_A_THREAD = 1 << 30 };

struct chores {
    atomic_size_t next;
    size_t count;
    void (*work)(size_t index, void *context);
    void *context;
    struct strings *scope;
};

static void *take_turns(void *shared) {
    struct chores *chores = shared;
    strings_set_current(chores->scope);
    for (size_t index = 0; (index = chores->next++) < chores->count;)
        chores->work(index, chores->context);
    return NULL;
}

size_t parallel_width(void) { return MIN(g_get_num_processors(), MOST_THREADS); }

void parallel_for(size_t count, void (*work)(size_t index, void *context), void *context) {
    struct chores chores = {0, count, work, context, strings_current()};
    GThread *threads[MOST_THREADS] = {NULL};
    size_t wanted = MIN(count, parallel_width());
    if (wanted > 1)
        wanted = MIN(wanted, 1 + address_room() / ROOM_FOR_A_THREAD);
    for (size_t i = 1; i < wanted; i++)
        threads[i] = g_thread_try_new(NULL, take_turns, &chores, NULL);
    take_turns(&chores);
    for (size_t i = 1; i < MOST_THREADS; i++)
        if (threads[i])
            g_thread_join(threads[i]);
}
