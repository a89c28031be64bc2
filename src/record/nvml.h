/* Who holds a card, from NVML if it is installed. Call these without the session's lock. */
#pragma once

#include "trace/format.h"

#define NVML_UNKNOWN UINT64_MAX

/* nvmlProcessInfo_v2_t. A CUDA install may lack nvml.h. */
struct nvml_process {
    unsigned pid;
    unsigned long long bytes;
    unsigned instance_ids[2];
};

/* Lists every process on the card, this one included. Returns -1 where that cannot be known:
 * without NVML, under WSL, or in a container, whose pids are not NVML's. */
int nvml_processes(int ordinal, struct nvml_process list[2 * TRACE_MAX_HOLDERS]);

uint64_t nvml_own_bytes(int ordinal);
uint64_t nvml_free_bytes(int ordinal);
