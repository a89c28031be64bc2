/* What the analyser knows of vLLM. */
#pragma once

#include "load/framework.h"

extern const struct framework vllm_framework;
