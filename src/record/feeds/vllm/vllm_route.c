#include "record/feeds/vllm/vllm_route.h"

dlsym_function vllm_look_up(void *handle, const char *symbol) { return NULL; }
