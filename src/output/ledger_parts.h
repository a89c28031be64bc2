/* The parts of a ledger, under their names for scripts. */
#pragma once

#include "scene/inventory.h"

static const struct ledger_part {
    const char *name;
    size_t offset;
} ledger_parts[] = {
    {"tensors", offsetof(struct ledger, in_pools)},
    {"stranded", offsetof(struct ledger, stranded)},
    {"releasable", offsetof(struct ledger, releasable)},
    {"private_pools", offsetof(struct ledger, private_pools)},
    {"libraries", offsetof(struct ledger, libraries)},
    {"rounded_up", offsetof(struct ledger, rounded_up)},
    {"unattributed", offsetof(struct ledger, unattributed)},
    {"other_processes", offsetof(struct ledger, other_processes)},
    {"free", offsetof(struct ledger, free)},
};

/* It may be UNKNOWN_BYTES. */
static inline uint64_t ledger_part_bytes(const struct ledger *ledger, size_t index) {
    return G_STRUCT_MEMBER(uint64_t, ledger, ledger_parts[index].offset);
}
