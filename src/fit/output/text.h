#pragma once

#include "fit/answer.h"

char *answer_text(const struct answer *answer, bool colour);
char *gpu_models_text(void);
