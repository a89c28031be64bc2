#include "record/feeds/xla/plugin.h"

#include "trace/format.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

const struct pjrt_table *plugin;

/* This entry and Error_Message return nothing, so what they seem to return is junk. */
void plugin_destroy_error(pjrt_error *error) {
    struct pjrt_Error_Destroy arguments = {{sizeof arguments, NULL}, error};
    if (error)
        (void)plugin->entries[PJRT_Error_Destroy](&arguments);
}

void plugin_copy_message(pjrt_error *error, char *text, size_t size) {
    struct pjrt_Error_Message message = {{sizeof message, NULL}, .error = error};
    (void)plugin->entries[PJRT_Error_Message](&message);
    (void)snprintf(text, size, "%.*s", (int)MIN(message.length, size), message.text ?: "");
}

bool plugin_call(int place, void *arguments) {
    pjrt_error *error = plugin->entries[place](arguments);
    plugin_destroy_error(error);
    return !error;
}

int plugin_ordinal(pjrt_device *device) {
    if (!device)
        return TRACE_NO_DEVICE;
    struct pjrt_Device_LocalHardwareId id = ASK(Device_LocalHardwareId, .device = device);
    return id.device ? id.ordinal : TRACE_NO_DEVICE;
}

bool plugin_is_card_memory(const char *kind, size_t length) {
    return length == strlen("device") && memcmp(kind, "device", length) == 0;
}

pjrt_device *plugin_device_of(pjrt_memory *memory) {
    if (!memory)
        return NULL;
    struct pjrt_Memory_Kind kind = ASK(Memory_Kind, .memory = memory);
    struct pjrt_Memory_AddressableByDevices users =
        ASK(Memory_AddressableByDevices, .memory = memory);
    return users.count && plugin_is_card_memory(kind.text, kind.length) ? users.devices[0] : NULL;
}

bool plugin_is_ready(pjrt_event *event) { return ASK(Event_IsReady, .event = event).is_ready; }

pjrt_error *plugin_take_error(pjrt_event *event) {
    struct pjrt_Event_Error arguments = {{sizeof arguments, NULL}, event};
    pjrt_error *error = plugin->entries[PJRT_Event_Error](&arguments);
    ASK(Event_Destroy, .event = event);
    return error;
}
