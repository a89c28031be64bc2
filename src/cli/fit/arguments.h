/* oomtrace-fit's command line. */
#pragma once

#include "fit/job.h"

struct arguments {
    struct job job;
    struct candidates candidates;
    bool lists_gpus, json, quiet;
    const char *output; /* NULL for stdout */
};

struct arguments arguments_parse(int count, char **words);
