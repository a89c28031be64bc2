/* The settings that both the library and the commands read. */
#pragma once

#include "system/environment.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* In a run's folder: the name that oomtrace chose, and then the first process's identity. */
#define UNNAMED_MARKER ".unnamed"
/* The same for a name that the user gave. Either tells a run from a copy that someone has made. */
#define NAMED_MARKER ".named"

/* How oomtrace-run tells its command the run's name, and that it will report at the end. */
#define LAUNCH_VARIABLE "OOMTRACE_LAUNCH"

/* How oomtrace-fit tells the library that the card is simulated, and which one it stands for. */
#define DRY_RUN_VARIABLE "OOMTRACE_FIT_CARD"

/* The folder of runs, with a relative one taken from `directory`. False if too long. */
bool settings_runs_folder(char path[PATH_MAX], const char *directory);
/* Why OOMTRACE_DIR is ignored, or NULL. */
const char *settings_runs_folder_problem(void);

bool settings_run_name_is_valid(const char *name);
/* The name that the user or Slurm gave the run, if either did. */
bool settings_given_run_name(char name[NAME_MAX]);
void settings_dated_run_name(char name[NAME_MAX], time_t start, pid_t pid);

/* Takes 512M, 1.5g, 24 GiB or a number of bytes. Every unit is a power of 1024. */
bool parse_size(const char *text, uint64_t *bytes);
/* The same, but it returns what is wrong, as a sentence with no full stop, or else NULL. A number
 * below `least_bare` needs a unit. */
const char *size_problem(const char *text, uint64_t least_bare, uint64_t *bytes);
