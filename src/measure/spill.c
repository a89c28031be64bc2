#include "measure/spill.h"

#include "base/numbers.h"
#include "load/process_load.h"
#include "memory/memory.h"

uint64_t spill_most_held(const struct inventory *device) {
    return MAX(device->usage->held.peak, usage_footprint(device->usage));
}

uint64_t spill_room(const struct inventory *device) {
    const struct usage *usage = device->usage;
    uint64_t room = usage->most_room ?: usage->full_footprint;
    return room ? MIN(room, device->card->capacity) : device->card->capacity;
}

uint64_t spill_excess(const struct inventory *device) {
    return bytes_less(spill_most_held(device), spill_room(device));
}

bool filled_unmeasured(const struct usage *usage) {
    return usage->full_offset && (!usage->most_room || usage->full_footprint < usage->most_room);
}

bool has_spilled(const struct inventory *device) {
    return device->is_under_wsl && device->card->capacity && !device->card->integrated &&
           (spill_excess(device) || filled_unmeasured(device->usage));
}

bool trace_shows_spill(const char *path) {
    struct process *process = process_load_without(path, TRAFFIC_BLOCKS);
    if (!process)
        return false;
    struct memory *memory = memory_replay(process, SIZE_MAX, process->last_us);
    bool shows = false;
    for (int ordinal = 0; ordinal < TRACE_MAX_DEVICES && !shows; ordinal++) {
        if (!memory_usage_if_any(memory, ordinal))
            continue;
        struct inventory *device = inventory_new(memory, NULL, ordinal);
        shows = has_spilled(device);
        inventory_free(device);
    }
    memory_free(memory);
    process_free(process);
    return shows;
}
