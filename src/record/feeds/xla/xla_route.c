#include "record/feeds/xla/xla_route.h"

dlsym_function xla_look_up(void *handle, const char *symbol) { return NULL; }
