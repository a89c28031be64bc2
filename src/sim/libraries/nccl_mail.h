/* Messages between the ranks of a communicator. Each is a file beside SIMGPU_STATE, so a sender
 * never waits, and a message outlives its sender. */
#pragma once

#include "sim/libraries/nccl_types.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* Collectives and a pair's own messages are each in order, but not with one another. */
enum lane { COLLECTIVE_LANE, PAIR_LANE, LANE_COUNT };

struct mailbox {
    uint64_t communicator;
    int rank, rank_count;
    int presence; /* a locked file, which tells the others that this rank is alive */
    _Atomic bool is_closed;
    struct message_counts {
        uint64_t sent, received;
    } (*counts)[LANE_COUNT]; /* by peer */
    struct mailbox *next;
};

enum nccl_result mailbox_open(struct mailbox *mailbox, uint64_t communicator, int rank,
                              int rank_count);
/* Ends any wait in another thread. The mailbox's memory stays valid for that thread's sake. */
void mailbox_close(struct mailbox *mailbox);
enum nccl_result mail_send(struct mailbox *mailbox, enum lane lane, int peer, const void *contents,
                           size_t bytes);
/* Waits for the peer's next message, unless the peer has gone. */
enum nccl_result mail_receive(struct mailbox *mailbox, enum lane lane, int peer, void *contents,
                              size_t bytes);
/* Why this thread's last call failed. */
const char *mail_error(void);

#pragma GCC visibility pop
