#pragma once

#include "report/report.h"

enum { EXIT_USAGE = 2 };

struct replay_options {
    const char *path;   /* NULL for the default */
    const char *output; /* NULL for stdout */
    bool json;
    struct moment moment;
    unsigned failure_number; /* 0 for the default */
    struct report_options report;
};

/* Exits after --help, --version or wrong usage. */
struct replay_options replay_options_parse(int count, char **arguments);
