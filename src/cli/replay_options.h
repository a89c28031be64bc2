#pragma once

#include "report/report.h"

struct replay_options {
    const char *const *paths;
    size_t path_count;
    const char *output; /* NULL for stdout */
    bool json, html;
    struct moment moment;
    unsigned failure_number; /* 0 for the default */
    struct report_options report;
};

/* Exits after --help, --version or wrong usage. */
struct replay_options replay_options_parse(int count, char **arguments);
