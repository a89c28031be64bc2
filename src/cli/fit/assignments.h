/* Reads what --set and --try are given. Names and values are interned. */
#pragma once

#include "fit/job.h"

struct assignment option_assignment(const char *option, const char *typed, char *const *command);
struct candidates option_candidates(const char *typed, char *const *command);
