#pragma once

#include "record/python.h"

/* The number of this thread's Python stack, or 0 if it has none. Needs the session's lock. */
uint32_t python_stack_intern(const struct python *python);

bool python_stack_exists(const struct python *python);
