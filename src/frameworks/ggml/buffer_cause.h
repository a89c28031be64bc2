/* What the four causes have in common. Each holds if the blame falls on its role. */
#pragma once

#include "frameworks/ggml/explanation.h"

struct figures {
    uint64_t bytes; /* wanted for the role on the full card, with the refused request */
    struct blame blame;
};

#define DETECT_BLAME_ON(blamed)                                                                    \
    static enum weight detect(struct analysis *analysis, struct figures *figures) {                \
        figures->blame = blame_of(analysis);                                                       \
        if (figures->blame.role != (blamed))                                                       \
            return ABSENT;                                                                         \
        figures->bytes = figures->blame.attempt->full->wanted[blamed];                             \
        return ROOT;                                                                               \
    }
