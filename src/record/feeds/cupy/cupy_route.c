#include "record/feeds/cupy/cupy_route.h"

dlsym_function cupy_look_up(void *handle, const char *symbol) { return NULL; }
