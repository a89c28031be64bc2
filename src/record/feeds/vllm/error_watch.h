/* Shows the errors that leave a Python method, and changes neither them nor their tracebacks. */
#pragma once

#include "record/python/python_api.h"

/* `see` gets each exception while that counts as being handled. There can be only one such
 * function. A class that lacks the method stays as it is. With the GIL. */
void error_watch_method(object *class, const char *name, void (*see)(object *exception));
