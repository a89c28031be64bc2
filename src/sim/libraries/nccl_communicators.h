/* NCCL's communicators, and the memory that they take. */
#pragma once

#include "sim/libraries/nccl_mail.h"

struct communicator {
    struct mailbox mailbox;
    int device;
    uint64_t splits;
    void *buffers;
    size_t buffer_bytes;
};
