/* Advice in onnxruntime's own options. */
#pragma once

#include "advice/finding.h"

#define CUDA_PROVIDER "CUDAExecutionProvider"

/* `frees` may be 0. */
void advise_exact_growth(struct finding *finding, uint64_t frees, bool is_in_plan);
/* `opening` ends in a word that "shrink" can follow. */
void advise_shrinking(const char *opening, int device, uint64_t frees, struct finding *finding);
