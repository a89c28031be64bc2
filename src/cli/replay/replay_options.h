/* What the subcommands of oomtrace-replay share: a run, a part of it, a moment, and a file. */
#pragma once

#include "cli/options.h"
#include "cli/replay/when.h"

struct replay_options {
    const char *output; /* NULL for stdout */
    struct when at;
    unsigned failure_number; /* 0 for the default */
    struct filter filter;
};

/* clang-format off */
#define REPLAY_OPTIONS                                                                             \
    {"at", required_argument, NULL, 'a'}, {"failure", required_argument, NULL, 'n'},               \
    FILTER_AND_OUTPUT_OPTIONS
#define FILTER_AND_OUTPUT_OPTIONS                                                                  \
    {"rank", required_argument, NULL, 'r'}, {"pid", required_argument, NULL, 'p'},                 \
    {"device", required_argument, NULL, 'd'}, {"output", required_argument, NULL, 'o'},            \
    HELP_OPTIONS
/* clang-format on */

#define PATH_HELP                                                                                  \
    "PATH is a trace, a run's folder, or a folder of runs, of which the newest is taken.\n"        \
    "The default is $OOMTRACE_DIR, or else oomtrace-out. Several, one from each node, are "        \
    "merged.\n"

#define REPLAY_OPTIONS_HELP                                                                        \
    "  --failure N        which failure, counting from 1\n"                                        \
    "  --rank LIST        only these ranks: 3, or 0,2,4-7\n"                                       \
    "  --pid LIST         only these processes\n"                                                  \
    "  --device LIST      only these cards: 1, cuda:1, a UUID, or pinned for pinned host memory\n" \
    "  -o, --output FILE  write to FILE\n"                                                         \
    "  -h, --help         show this help\n"                                                        \
    "  --version          show the version\n"

#define MOMENT_HELP                                                                                \
    "A MOMENT is failure, failure:N, error, peak or end; a time into the run (90, 1m30s, 1:30,\n"  \
    "50%); an offset (failure-10s, peak+500ms); or a date and time (2026-03-14 09:26:53).\n"

/* option_next, which takes in REPLAY_OPTIONS itself and returns the others. */
int replay_option_next(int count, char **arguments, const struct syntax *syntax,
                       struct replay_options *options);

/* The paths as the shell should have expanded them, or else the default one. */
GPtrArray *replay_paths(char **typed, int count);
/* Reads the paths, or the default one, with progress on a terminal. Exits if it cannot. */
struct run *replay_load(char **typed, int count, const struct filter *filter);
/* Saves the symbols that the run still lacks, and frees it. It comes after the output. */
void replay_finish(struct run *run);

/* At that moment. If none was given: at what went wrong, or else at `otherwise`. */
struct scene *replay_scene(const struct run *run, struct when when, enum moment_kind otherwise);
