/* What the analyser knows of JAX. */
#pragma once

#include "load/framework.h"

extern const struct framework xla_framework;
