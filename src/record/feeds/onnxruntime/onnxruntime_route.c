#include "record/feeds/onnxruntime/onnxruntime_route.h"

dlsym_function onnxruntime_look_up(void *handle, const char *symbol) { return NULL; }
