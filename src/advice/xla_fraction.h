/* The share of a card that JAX's pool may take has two variables. With both set, JAX's CUDA plug-in
 * fails to start and the program runs on the CPU, so advice always names the one that is in use. */
#pragma once

#include "load/catalog.h"

/* The one that the process has set, or NULL. */
const char *xla_fraction_variable_set(const struct catalog *catalog);
/* NAME=VALUE, for a fraction in hundredths. */
const char *xla_fraction_setting(const struct catalog *catalog, double fraction);
/* To follow that in a sentence; often empty. */
const char *xla_fraction_aside(const struct catalog *catalog);

/* Whether the feed saw that its pool on this device takes that share at once. */
bool xla_preallocates(const struct catalog *catalog, int device);
