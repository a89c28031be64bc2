/* What the analyser knows of llama.cpp. */
#pragma once

#include "load/framework.h"

extern const struct framework ggml_framework;
