/* What a framework was doing, from a native stack. */
#pragma once

#include "symbols/frame.h"
#include "tensors/role.h"

/* What rules need to know of an operator or a node, as bits. */
enum operation_trait {
    COPIES = 1 << 0,            /* to another device or type */
    MAKES_BLANK = 1 << 1,       /* from a size alone */
    MAKES_STATE = 1 << 2,       /* as an optimizer begins its state */
    BROADCASTS = 1 << 3,        /* elementwise, over operands of different shapes */
    TAKES_ALL_AT_ONCE = 1 << 4, /* a whole list of tensors */
    KEEPS_GRADIENT = 1 << 5,
    /* The rest tell apart the ways to make a large tensor from small ones. */
    ENCODES_ONE_HOT = 1 << 6,
    FILLS = 1 << 7, /* with one value */
    GATHERS = 1 << 8,
    REPEATS = 1 << 9,
    MULTIPLIES = 1 << 10,    /* matrices, or anything else that pairs each row with each column */
    MAKES_OPERAND = 1 << 11, /* for that product, as a copy or an outer product */
    CONTRACTS = 1 << 12,     /* any number of operands, in an order of its own */
    DENSIFIES = 1 << 13,
    UNFOLDS = 1 << 14,
    DECOMPOSES = 1 << 15,
    NORMALISES = 1 << 16,       /* a softmax */
    ATTENDS = 1 << 17,          /* all of attention, which it may or may not fuse */
    ATTENDS_NATIVELY = 1 << 18, /* a whole layer's path for inference */
    SUBTRACTS = 1 << 19,
    IS_LOSS = 1 << 20, /* or its first half */
    SUMS = 1 << 21,
    AUTOCASTS = 1 << 22,    /* an operand's copy in the type of mixed precision */
    MAKES_AFRESH = 1 << 23, /* a new tensor with nothing, a constant or random numbers */
    JOINS = 1 << 24,        /* tensors, end to end */
};

/* The text is interned, and NULL where unknown. */
struct operation {
    const char *op;   /* aten::bmm: the one that Python or the node called */
    const char *node; /* BmmBackward0 */
    unsigned traits;
    enum role role;        /* where the stack alone settles that */
    enum role direct_role; /* likewise, of memory straight from the driver */
    bool is_role_certain;  /* the function is there to allocate just that */
};
