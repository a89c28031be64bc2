/* An array's type and sizes, as one device holds it. */
#pragma once

#include "record/events/pending_tensor.h"
#include "record/feeds/xla/pjrt.h"

struct array_shape {
    struct stated_shape stated; /* its sizes are borrowed */
    uint64_t bytes;
    uint64_t likeness; /* equal for those of the same type and sizes */
};

/* `type` is PJRT's number. One that is unknown has no bytes. */
struct array_shape array_shape(int type, const int64_t *sizes, size_t rank);
/* Good for as long as the buffer is. */
struct array_shape array_shape_of(pjrt_buffer *buffer);
