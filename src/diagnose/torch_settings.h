/* The settings of PyTorch's allocator, as the traced process had them in its environment. */
#pragma once

#include "model/catalog.h"

bool torch_is_at_least(const struct catalog *catalog, long major, long minor);

/* The value of one option, or NULL. */
const char *torch_setting(const struct catalog *catalog, const char *option);

/* NAME=VALUE with these "option:value" pairs, and every other option as the process had it. */
const char *torch_settings_with(const struct catalog *catalog, const char *pairs);
