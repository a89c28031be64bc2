/* PyTorch does without a convolution's workspace when that is refused: it turns to a slower
 * algorithm, and keeps that for each later convolution of the same kind. */
#pragma once

#include "frameworks/torch/allocator/feed.h"

/* A key for the kind of convolution whose workspace this request is; else 0. It resolves a stack,
 * so it is not for parallel work. */
uint64_t workspace_key(struct catalog *catalog, const struct step *step);
