#pragma once

#include "gpus/models.h"

/* A card's name or a size. */
struct gpu_model option_card(const char *option, const char *value);
