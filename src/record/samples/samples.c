#include "record/samples/samples.h"

#include "record/core/facts.h"
#include "record/core/intern.h"
#include "record/process/cancellation.h"
#include "record/process/signals.h"
#include "record/process/startup.h"
#include "record/samples/driver_pools.h"
#include "record/samples/driver_queries.h"
#include "record/samples/listing.h"
#include "record/samples/nvml.h"
#include "record/samples/own_entry.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/* NVML can take milliseconds, so a storm of refusals gets this many listings a second. */
enum { INTERVAL_US = 1000 * 1000, LISTINGS_PER_INTERVAL = 8, NVML_LISTS = 3 };

static _Atomic uint64_t next_device_us[TRACE_MAX_DEVICES], next_host_us;
static _Atomic unsigned routine_samples[TRACE_MAX_DEVICES];
static _Atomic bool driver_is_broken;
static _Atomic float fullness[TRACE_MAX_DEVICES];

static void write_device(int ordinal, size_t capacity) {
    const struct driver_queries *driver = driver_queries();
    char name[128] = "";
    CUuuid uuid;
    int integrated = 0;
    if (!capacity && (!driver->capacity || driver->capacity(&capacity, ordinal) != CUDA_SUCCESS))
        return;
    if (driver->name)
        driver->name(name, sizeof name - 1, ordinal);
    if (driver->attribute)
        driver->attribute(&integrated, CU_DEVICE_ATTRIBUTE_INTEGRATED, ordinal);
    bool has_uuid = driver->uuid && driver->uuid(&uuid, ordinal) == CUDA_SUCCESS;
    int count = 0;
    char visible[16] = "";
    if (driver->count && driver->count(&count) == CUDA_SUCCESS)
        (void)snprintf(visible, sizeof visible, "%d", count);

    if (!session_lock())
        return;
    if (*visible)
        facts_write("visible_devices", visible);
    struct encoder *fields = intern_begin(RECORD_DEVICE);
    encode_numbers(fields, NUMBERS((uint64_t)ordinal, capacity));
    encode_string(fields, name);
    encode_bytes(fields, &uuid, has_uuid ? sizeof uuid : 0);
    encode_number(fields, integrated != 0);
    intern_end(NULL);
    session_unlock();
}

static bool may_list_processes(uint64_t now) {
    static _Atomic uint64_t interval, listings;
    if (atomic_exchange(&interval, now / INTERVAL_US) != now / INTERVAL_US)
        listings = 0;
    return listings++ < LISTINGS_PER_INTERVAL;
}

/* A listing is one call for each of NVML's three lists, so a sample that is merely due makes one
 * only every third time. */
static bool listing_is_due(int ordinal) { return routine_samples[ordinal]++ % NVML_LISTS == 0; }

struct reading {
    size_t free_bytes, capacity;
    uint64_t pools, host_pools;
    cuuint64_t graphs;
};

/* While any thread captures a graph, a call that the driver thinks unsafe would spoil it.
 * A signal handler that jumped out would leave the mode changed, and the driver's locks held. */
static struct reading read_device(int ordinal) {
    WITHOUT_SIGNALS;
    const struct driver_queries *driver = driver_queries();
    struct reading reading = {.free_bytes = NVML_UNKNOWN};
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    if (!driver->memory || !driver->exchange_capture_mode ||
        driver->exchange_capture_mode(&mode) != CUDA_SUCCESS)
        return reading;
    bool has_context = driver_current_device() == ordinal;
    if (has_context && driver->memory(&reading.free_bytes, &reading.capacity) != CUDA_SUCCESS)
        reading = (struct reading){.free_bytes = NVML_UNKNOWN};
    if (has_context && driver->graph_attribute)
        driver->graph_attribute(ordinal, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &reading.graphs);
    reading.pools = driver_pools_reserved(ordinal);
    reading.host_pools = driver_pools_reserved(TRACE_ON_HOST);
    driver->exchange_capture_mode(&mode);
    if (reading.capacity)
        fullness[ordinal] = 1 - (float)reading.free_bytes / (float)reading.capacity;
    return reading;
}

static void write_pools(int where, uint64_t reserved, uint64_t graphs) {
    static bool any_seen;
    any_seen |= reserved || graphs;
    if (any_seen)
        session_write_numbers(RECORD_DRIVER_POOLS,
                              NUMBERS((uint64_t)(where - TRACE_ON_HOST), reserved, graphs));
}

static bool can_sample(int ordinal) {
    return ordinal >= 0 && ordinal < TRACE_MAX_DEVICES && !driver_is_broken;
}

uint64_t sample_at_refusal(int ordinal) {
    if (session_is_recording())
        return sample_device(ordinal, true);
    return can_sample(ordinal) ? read_device(ordinal).free_bytes : NVML_UNKNOWN;
}

uint64_t sample_device(int ordinal, bool urgent) {
    if (!can_sample(ordinal) || !session_is_recording())
        return NVML_UNKNOWN;
    uint64_t now = microseconds_since_startup();
    if (!urgent && now < next_device_us[ordinal])
        return NVML_UNKNOWN;
    /* A new context is not yet current, so the first allocation in it gets a sample too. */
    if (!urgent)
        next_device_us[ordinal] = now + INTERVAL_US;

    struct reading reading = read_device(ordinal);
    write_device(ordinal, reading.capacity);
    if (may_list_processes(now)) {
        if (urgent || listing_is_due(ordinal))
            listing_write(ordinal,
                          reading.capacity ? reading.capacity - reading.free_bytes : NVML_UNKNOWN);
        if (driver_current_device() != ordinal)
            reading.free_bytes = nvml_free_bytes(ordinal);
    }

    if (!session_lock())
        return reading.free_bytes;
    write_pools(ordinal, reading.pools, reading.graphs);
    write_pools(TRACE_ON_HOST, reading.host_pools, 0);
    if (reading.free_bytes != NVML_UNKNOWN)
        session_write_numbers(RECORD_FREE_MEMORY, NUMBERS((uint64_t)ordinal, reading.free_bytes));
    session_unlock();
    return reading.free_bytes;
}

float sample_fullness(int ordinal, bool afresh) {
    if (afresh && can_sample(ordinal))
        read_device(ordinal);
    return fullness[ordinal];
}

void sample_devices_no_more(void) { driver_is_broken = true; }

static RARE_PATH struct host_memory write_host(void) {
    WITHOUT_CANCELLATION;
    next_host_us = session_time_us() + INTERVAL_US;
    struct host_memory host = host_memory_read();
    session_write_numbers(RECORD_HOST,
                          NUMBERS(host.total, host.available, host.swap_free, host.cgroup_limit,
                                  host.cgroup_used, host.oom_kills + 1, host.shared_total,
                                  host.shared_used, host.resident));
    return host;
}

struct host_memory sample_host(void) {
    struct host_memory host = session_lock() ? write_host() : host_memory_read();
    session_unlock();
    return host;
}

void sample_host_if_due(void) {
    if (session_time_us() >= next_host_us)
        write_host();
}

void samples_forget(void) {
    memset((void *)next_device_us, 0, sizeof next_device_us);
    memset((void *)routine_samples, 0, sizeof routine_samples);
    memset((void *)fullness, 0, sizeof fullness);
    next_host_us = 0;
    own_entry_forget();
}
