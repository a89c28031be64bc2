/* NCCL's collectives, as messages. A call sends at once, and receives before it returns or, in a
 * group, as the group ends. A message above the limit on copies is not sent or waited for. */
#include "sim/libraries/nccl_communicators.h"
#include "sim/libraries/nccl_numbers.h"
#include "sim/pages.h"
#include "sim/runtime/graphs.h"
#include "sim/runtime/runtime.h"

#include <stdlib.h>

enum { EVERY_RANK = -1, MOST_SCALED_SUMS = 1024 };

/* What a call's messages have in common. */
struct call {
    struct mailbox *mailbox;
    enum lane lane;
    size_t count, bytes;
    enum nccl_type type;
    bool moves_values;
};

struct receipt {
    struct call call;
    int peer; /* EVERY_RANK for a reduction */
    void *to;
    enum nccl_operation operation;
    long double factor;
};

static __thread struct {
    int depth;
    struct receipt *receipts;
    size_t count;
    enum nccl_result result; /* the first error */
} group;

static long double factors[MOST_SCALED_SUMS];

static void keep_error(enum nccl_result result) { group.result = group.result ?: result; }

static void receive(struct call call, int peer, void *contents) {
    if (!group.result)
        keep_error(mail_receive(call.mailbox, call.lane, peer, contents, call.bytes));
}

/* Every rank adds in the same order, so all get the same floats. */
static void receive_reduction(const struct receipt *receipt, void *result) {
    struct call call = receipt->call;
    void *part = malloc(call.bytes);
    receive(call, 0, result);
    for (int peer = 1; peer < call.mailbox->rank_count && !group.result; peer++) {
        receive(call, peer, part);
        numbers_combine(result, part, call.count, call.type, receipt->operation);
    }
    free(part);
    if (receipt->operation >= NCCL_AVERAGE)
        numbers_scale(result, call.count, call.type, receipt->factor,
                      receipt->operation == NCCL_AVERAGE ? call.mailbox->rank_count : 1);
}

static void complete(const struct receipt *receipt) {
    void *contents = calloc(1, receipt->call.bytes);
    if (receipt->peer == EVERY_RANK)
        receive_reduction(receipt, contents);
    else
        receive(receipt->call, receipt->peer, contents);
    if (!group.result)
        pages_copy(receipt->to, contents, receipt->call.bytes);
    free(contents);
}

enum nccl_result ncclGroupStart(void) {
    group.depth++;
    return NCCL_SUCCESS;
}

enum nccl_result ncclGroupEnd(void) {
    if (!group.depth)
        return NCCL_INVALID_USAGE;
    if (--group.depth)
        return group.result;
    for (size_t i = 0; i < group.count; i++)
        complete(&group.receipts[i]);
    enum nccl_result result = group.result;
    free(group.receipts);
    group = (__typeof__(group)){0};
    return result;
}

/* Starts a group of one call. A captured call moves nothing, now or when its graph runs. */
static struct call begin(struct communicator *communicator, enum lane lane, size_t count,
                         enum nccl_type type, CUstream stream) {
    ncclGroupStart();
    bool is_known = type < NCCL_TYPE_COUNT;
    if (!is_known)
        keep_error(NCCL_INVALID_ARGUMENT);
    size_t bytes = is_known ? count * number_bytes(type) : 0;
    return (struct call){&communicator->mailbox,
                         lane,
                         count,
                         bytes,
                         type,
                         bytes && bytes <= copy_limit() && !is_capturing(stream)};
}

static bool may_move(struct call call, int peer) {
    if (peer < 0 || peer >= call.mailbox->rank_count)
        keep_error(NCCL_INVALID_ARGUMENT);
    return call.moves_values && !group.result;
}

static void send_to(struct call call, int peer, const void *from) {
    if (may_move(call, peer))
        keep_error(mail_send(call.mailbox, call.lane, peer, from, call.bytes));
}

/* Each rank gets the part `stride` bytes after the one before. */
static void send_to_all(struct call call, const char *from, size_t stride) {
    for (int peer = 0; peer < call.mailbox->rank_count; peer++)
        send_to(call, peer, from + (size_t)peer * stride);
}

static void add_receipt(struct receipt receipt) {
    group.receipts = reallocarray(group.receipts, group.count + 1, sizeof receipt);
    group.receipts[group.count++] = receipt;
}

static void expect_from(struct call call, int peer, void *to) {
    if (may_move(call, peer))
        add_receipt((struct receipt){.call = call, .peer = peer, .to = to});
}

static void expect_from_all(struct call call, char *to) {
    for (int peer = 0; peer < call.mailbox->rank_count; peer++)
        expect_from(call, peer, to + (size_t)peer * call.bytes);
}

/* A scaled sum is scaled once, by the receiver's own factor. */
static void expect_reduction(struct call call, void *to, enum nccl_operation operation) {
    long double factor = operation < NCCL_FIRST_SCALED_SUM
                             ? 1
                             : factors[(operation - NCCL_FIRST_SCALED_SUM) % MOST_SCALED_SUMS];
    if (may_move(call, 0))
        add_receipt((struct receipt){call, EVERY_RANK, to, operation, factor});
}

enum nccl_result ncclRedOpCreatePreMulSum(enum nccl_operation *operation, const void *factor,
                                          enum nccl_type type) {
    static _Atomic unsigned count;
    unsigned index = count++ % MOST_SCALED_SUMS;
    factors[index] = number_at(factor, 0, type);
    *operation = NCCL_FIRST_SCALED_SUM + index;
    return NCCL_SUCCESS;
}

SUCCEEDS(ncclRedOpDestroy)

enum nccl_result ncclAllReduce(const void *from, void *to, size_t count, enum nccl_type type,
                               enum nccl_operation operation, struct communicator *communicator,
                               CUstream stream) {
    struct call call = begin(communicator, COLLECTIVE_LANE, count, type, stream);
    send_to_all(call, from, 0);
    expect_reduction(call, to, operation);
    return ncclGroupEnd();
}

enum nccl_result ncclReduceScatter(const void *from, void *to, size_t count, enum nccl_type type,
                                   enum nccl_operation operation, struct communicator *communicator,
                                   CUstream stream) {
    struct call call = begin(communicator, COLLECTIVE_LANE, count, type, stream);
    send_to_all(call, from, call.bytes);
    expect_reduction(call, to, operation);
    return ncclGroupEnd();
}

enum nccl_result ncclReduce(const void *from, void *to, size_t count, enum nccl_type type,
                            enum nccl_operation operation, int root,
                            struct communicator *communicator, CUstream stream) {
    struct call call = begin(communicator, COLLECTIVE_LANE, count, type, stream);
    send_to(call, root, from);
    if (call.mailbox->rank == root)
        expect_reduction(call, to, operation);
    return ncclGroupEnd();
}

enum nccl_result ncclBroadcast(const void *from, void *to, size_t count, enum nccl_type type,
                               int root, struct communicator *communicator, CUstream stream) {
    struct call call = begin(communicator, COLLECTIVE_LANE, count, type, stream);
    if (call.mailbox->rank == root)
        send_to_all(call, from, 0);
    expect_from(call, root, to);
    return ncclGroupEnd();
}

enum nccl_result ncclBcast(void *buffer, size_t count, enum nccl_type type, int root,
                           struct communicator *communicator, CUstream stream) {
    return ncclBroadcast(buffer, buffer, count, type, root, communicator, stream);
}

enum nccl_result ncclScatter(const void *from, void *to, size_t count, enum nccl_type type,
                             int root, struct communicator *communicator, CUstream stream) {
    struct call call = begin(communicator, COLLECTIVE_LANE, count, type, stream);
    if (call.mailbox->rank == root)
        send_to_all(call, from, call.bytes);
    expect_from(call, root, to);
    return ncclGroupEnd();
}

enum nccl_result ncclGather(const void *from, void *to, size_t count, enum nccl_type type, int root,
                            struct communicator *communicator, CUstream stream) {
    struct call call = begin(communicator, COLLECTIVE_LANE, count, type, stream);
    send_to(call, root, from);
    if (call.mailbox->rank == root)
        expect_from_all(call, to);
    return ncclGroupEnd();
}

enum nccl_result ncclAllGather(const void *from, void *to, size_t count, enum nccl_type type,
                               struct communicator *communicator, CUstream stream) {
    struct call call = begin(communicator, COLLECTIVE_LANE, count, type, stream);
    send_to_all(call, from, 0);
    expect_from_all(call, to);
    return ncclGroupEnd();
}

enum nccl_result ncclAlltoAll(const void *from, void *to, size_t count, enum nccl_type type,
                              struct communicator *communicator, CUstream stream) {
    struct call call = begin(communicator, COLLECTIVE_LANE, count, type, stream);
    send_to_all(call, from, call.bytes);
    expect_from_all(call, to);
    return ncclGroupEnd();
}

enum nccl_result ncclSend(const void *from, size_t count, enum nccl_type type, int peer,
                          struct communicator *communicator, CUstream stream) {
    send_to(begin(communicator, PAIR_LANE, count, type, stream), peer, from);
    return ncclGroupEnd();
}

enum nccl_result ncclRecv(void *to, size_t count, enum nccl_type type, int peer,
                          struct communicator *communicator, CUstream stream) {
    expect_from(begin(communicator, PAIR_LANE, count, type, stream), peer, to);
    return ncclGroupEnd();
}

struct estimate {
    size_t size;
    unsigned magic, version;
    float microseconds;
};

/* PyTorch's compiler may ask how long a group would take. Its messages are already sent, so the
 * group is run. */
enum nccl_result ncclGroupSimulateEnd(struct estimate *estimate) {
    estimate->microseconds = 1;
    return ncclGroupEnd();
}

/* These have one more argument, which only tunes their speed. */
ALIAS(ncclAllReduce, ncclAllReduceConfig);
ALIAS(ncclReduceScatter, ncclReduceScatterConfig);
ALIAS(ncclReduce, ncclReduceConfig);
ALIAS(ncclBroadcast, ncclBroadcastConfig);
ALIAS(ncclScatter, ncclScatterConfig);
ALIAS(ncclGather, ncclGatherConfig);
ALIAS(ncclAllGather, ncclAllGatherConfig);
ALIAS(ncclAlltoAll, ncclAlltoAllConfig);
