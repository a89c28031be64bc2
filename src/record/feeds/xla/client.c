#include "record/feeds/xla/client.h"

#include "record/core/facts.h"
#include "record/feeds/xla/plugin.h"
#include "record/names/naming_records.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pjrt_client *_Atomic client;
static pjrt_device *_Atomic last_used;

static const struct pjrt_option *option_named(const struct pjrt_Client_Create *creation,
                                              const char *name, unsigned type) {
    for (size_t i = 0; i < creation->option_count; i++) {
        const struct pjrt_option *option = &creation->options[i];
        if (option->head.size != sizeof *option)
            return NULL;
        if (option->type == type && option->name_length == strlen(name) &&
            memcmp(option->name, name, option->name_length) == 0)
            return option;
    }
    return NULL;
}

static void record_options(const struct pjrt_Client_Create *creation) {
    const struct pjrt_option *allocator = option_named(creation, "allocator", PJRT_TEXT);
    const struct pjrt_option *preallocate = option_named(creation, "preallocate", PJRT_FLAG);
    char name[32] = "default";
    if (allocator)
        (void)snprintf(name, sizeof name, "%.*s", (int)allocator->length, allocator->text);
    record_masked_fact("xla_allocator", name);
    record_fact("xla_preallocates", !preallocate || preallocate->flag ? "yes" : "no");
}

/* The program may have set these since the trace began. */
static void record_fractions(void) {
    static const char *const names[] = {"XLA_CLIENT_MEM_FRACTION",
                                        "XLA_PYTHON_CLIENT_MEM_FRACTION"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *value = getenv(names[i]);
        if (value)
            record_fact(names[i], value);
    }
}

/* An allocator without a pool of its own states a limit too, but does not keep to it. */
static void record_limit(pjrt_device *device) {
    struct pjrt_Device_MemoryStats stats = ASK(Device_MemoryStats, .device = device);
    if (!stats.limit.is_set || !stats.reserved.is_set)
        return;
    char name[32], bytes[24];
    (void)snprintf(name, sizeof name, "xla_limit_%d", plugin_ordinal(device));
    (void)snprintf(bytes, sizeof bytes, "%" PRId64, stats.limit.value);
    record_fact(name, bytes);
}

void client_see_creation(const struct pjrt_Client_Create *creation) {
    struct pjrt_Client_AddressableDevices all =
        ASK(Client_AddressableDevices, .client = creation->client);
    client = creation->client;
    last_used = all.count ? all.devices[0] : NULL;
    record_options(creation);
    record_fractions();
    for (size_t i = 0; i < all.count; i++)
        record_limit(all.devices[i]);
}

void client_see_destruction(pjrt_client *destroyed) {
    last_used = NULL;
    if (client == destroyed)
        client = NULL;
}

pjrt_device *client_device(int ordinal) {
    pjrt_client *known = client;
    if (!known)
        return NULL;
    struct pjrt_Client_AddressableDevices all = ASK(Client_AddressableDevices, .client = known);
    for (size_t i = 0; i < all.count; i++)
        if (plugin_ordinal(all.devices[i]) == ordinal)
            return all.devices[i];
    return last_used;
}

void client_note_use(pjrt_device *device) {
    if (last_used != device)
        last_used = device;
}
