/* The feed's own questions to the plug-in. Each is answered from the host's memory, so none waits
 * for the card. An array's address is never asked: some clients wait for it, and with others it is
 * junk until the work has been launched. */
#pragma once

#include "record/feeds/xla/pjrt.h"

extern const struct pjrt_table *plugin;

/* Returns whether it succeeded. */
bool plugin_call(int place, void *arguments);

/* Gives the struct as the call has left it, or zeros if that failed. A plug-in refuses a struct
 * that is shorter than its own, so this one has room for what later releases add. */
#define ASK(name, ...)                                                                             \
    __extension__({                                                                                \
        struct {                                                                                   \
            struct pjrt_##name known;                                                              \
            char room[128];                                                                        \
        } asked = {.known = {{sizeof asked, NULL}, __VA_ARGS__}};                                  \
        plugin_call(PJRT_##name, &asked) ? asked.known : (struct pjrt_##name){.head = {0}};        \
    })

/* CUDA's number for it, or TRACE_NO_DEVICE. */
int plugin_ordinal(pjrt_device *device);
bool plugin_is_card_memory(const char *kind, size_t length);
/* NULL if that is the host's memory. */
pjrt_device *plugin_device_of(pjrt_memory *memory);

bool plugin_is_ready(pjrt_event *event);
/* Of an event that is ready, which this destroys. The caller destroys the error. */
pjrt_error *plugin_take_error(pjrt_event *event);
void plugin_destroy_error(pjrt_error *error);
void plugin_copy_message(pjrt_error *error, char *text, size_t size);
