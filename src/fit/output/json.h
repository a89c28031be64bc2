#pragma once

#include "fit/answer.h"

char *answer_json(const struct answer *answer);
char *gpu_models_json(void);
