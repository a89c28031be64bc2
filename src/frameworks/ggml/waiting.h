#pragma once

#include "load/process.h"

/* Whether this is llama-server or llama-cli, which never end by themselves, and has loaded all that
 * it is going to. */
bool llama_only_waits(const struct process *process);
