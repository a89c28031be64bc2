/* What the analyser knows of onnxruntime. */
#pragma once

#include "load/framework.h"

extern const struct framework onnxruntime_framework;
