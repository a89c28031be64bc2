#include "record/feeds/onnxruntime/arena_errors.h"

#include "record/core/hook_guard.h"
#include "record/core/session.h"
#include "record/events/pool_events.h"
#include "record/events/raised_errors.h"
#include "record/events/refusals.h"
#include "record/names/naming_records.h"
#include "record/samples/driver_queries.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BY_THE_DRIVER "Failed to allocate memory for requested buffer of size "
#define AT_THE_LIMIT " is smaller than requested bytes of "

static const char *after(const char *message, const char *words) {
    const char *found = strstr(message, words);
    return found ? found + strlen(words) : NULL;
}

/* Empty if the words are not there. */
static void copy_between(char *text, size_t size, const char *message, const char *before,
                         const char *behind) {
    const char *start = after(message, before), *end = start ? strstr(start, behind) : NULL;
    (void)snprintf(text, size, "%.*s", end ? (int)(end - start) : 0, end ? start : "");
}

/* An error in a subgraph follows those of the nodes around it. */
static const char *innermost_node(const char *message) {
    static const char words[] = "while running ";
    const char *last = message;
    for (const char *next = message; (next = strstr(next, words)); next++)
        last = next;
    return last;
}

static void describe(const void *message) {
    char operator[64], node[200], left[24];
    copy_between(operator, sizeof operator, innermost_node(message), "while running ", " node. ");
    copy_between(node, sizeof node, innermost_node(message), " node. Name:'", "' Status Message");
    copy_between(left, sizeof left, message, "Available memory of ", AT_THE_LIMIT);
    const char *is_loading = strstr(message, "during initialization") ? "True" : "False";
    const char *texts[] = {"arena_refusal",    "operator", operator, "node", node,
                           "left_under_limit", left,       "is_loading",     is_loading};
    record_program_fact(texts, sizeof texts / sizeof *texts);
}

static int current_device(void) {
    HOOK_GUARD;
    return driver_current_device();
}

/* The host's arenas use the same words, so the driver has to have refused memory on a card. */
static bool was_refused_by_a_card(void) {
    return refusals_own_is_open() && refusals_latest().memory == MEMORY_DEVICE;
}

void onnxruntime_see_error(const char *message) {
    if (!message || hook_guard_is_up() || !session_has_begun())
        return;
    const char *at_limit = after(message, AT_THE_LIMIT), *by_driver = after(message, BY_THE_DRIVER);
    if (at_limit || (by_driver && was_refused_by_a_card())) {
        int saved_errno = errno;
        struct pool_request request = {{TRACE_FRAMEWORK_ONNXRUNTIME, NULL},
                                       at_limit ? current_device() : refusals_latest().device,
                                       TRACE_NO_STREAM,
                                       strtoull(at_limit ?: by_driver, NULL, 10),
                                       NULL};
        errno = saved_errno;
        record_limited_pool_oom(&request, 0, 0, at_limit ? TRACE_UNSTATED_LIMIT : 0);
        raised_errors_give_up_describing(describe, message);
    } else if (by_driver) {
        raised_errors_give_up();
    } else {
        raised_errors_see(message);
    }
}
