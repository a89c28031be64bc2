/* Every cause: its file, its name in JSON, and when a report asks it. Where several hold, the
 * earlier one is the root. */
#pragma once

/* Each of these promises all that those before it do. */
enum occasion {
    ALWAYS,
    ON_REQUEST,        /* the analysis has a refused request */
    ON_ANY_SHORTAGE,   /* and a device, and shortage_of() is not NULL */
    ON_SHORTAGE,       /* and it is the card that is full, not only a pool at its limit */
    ON_SHORTAGE_AWAKE, /* and the request was not to wake sleeping memory */
};

#define CAUSES(ROW)                                                                                \
    ROW(not_memory, "not-memory", ALWAYS)                                                          \
    ROW(host_memory, "host-memory", ALWAYS)                                                        \
    ROW(address_space, "address-space", ON_REQUEST)                                                \
    ROW(pinned_limit, "pinned-limit", ON_REQUEST)                                                  \
    ROW(growth_in_pool, "growth", ON_REQUEST)                                                      \
    ROW(allocator_cap, "allocator-cap", ON_REQUEST)                                                \
    ROW(idle_cache, "idle-cache", ON_SHORTAGE_AWAKE)                                               \
    ROW(growth, "growth", ON_ANY_SHORTAGE) /* more room would only put the failure off */          \
    ROW(reservation, "reservation", ON_SHORTAGE_AWAKE)                                             \
    ROW(wrong_device, "wrong-device", ON_SHORTAGE)                                                 \
    ROW(other_process, "other-process", ON_SHORTAGE)                                               \
    ROW(waking, "waking", ON_SHORTAGE)                                                             \
    ROW(private_pool, "private-pool", ON_SHORTAGE)                                                 \
    ROW(unusable_memory, "unusable-memory", ON_SHORTAGE)                                           \
    ROW(concurrent_temporaries, "concurrent-temporaries", ON_SHORTAGE_AWAKE)                       \
    ROW(changed_mode, "changed-mode", ON_SHORTAGE_AWAKE)                                           \
    ROW(ignored_setting, "ignored-setting", ON_SHORTAGE_AWAKE)                                     \
    ROW(waste, "waste", ON_SHORTAGE_AWAKE)                                                         \
    ROW(larger_input, "larger-input", ON_SHORTAGE_AWAKE)                                           \
    ROW(oversized_tensor, "oversized-tensor", ON_SHORTAGE_AWAKE)                                   \
    ROW(imbalance, "imbalance", ON_SHORTAGE_AWAKE)                                                 \
    ROW(fragmentation, "fragmentation", ON_SHORTAGE)                                               \
    ROW(spilled, "spilled", ALWAYS)                                                                \
    ROW(full_pool, "full-pool", ALWAYS)                                                            \
    ROW(growth_ahead, "growth", ALWAYS)

/* Every full card has a working set, so these are asked only until there is a root. */
#define LAST_RESORTS(ROW)                                                                          \
    ROW(working_set, "working-set", ON_SHORTAGE)                                                   \
    ROW(sibling_process, "sibling-process", ON_SHORTAGE)                                           \
    ROW(unknown, "unknown", ON_REQUEST)
