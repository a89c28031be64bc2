/* What the trial's variables say about caches, and those that turn trackers and the network off. */
#pragma once

#include "fit/sandbox/files.h"

/* Resolved, as the libraries would work it out. */
char *environment_hub_cache(char **environment);
char *environment_torch_cache(char **environment);
/* Those and the other folders in which libraries keep downloads and caches. */
void environment_caches(char **environment, struct paths *caches);
/* Takes an environment and returns it changed. */
char **environment_silence(char **environment, bool allow_network);
