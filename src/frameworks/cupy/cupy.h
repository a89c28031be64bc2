/* What the analyser knows of CuPy. */
#pragma once

#include "load/framework.h"

extern const struct framework cupy_framework;
