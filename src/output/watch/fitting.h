/* Lines that appear in the order in which they were added, but get room by their worth. */
#pragma once

#include "output/screen.h"

struct fitting;

struct fitting *fitting_new(bool colour);

/* Returns the screen to write one whole line on. Those of least `order` get room first. */
struct screen *fitting_add(struct fitting *fitting, int order);

/* The lines that fit, each cut to the width, as text that the caller frees. Frees the fitting. */
char *fitting_finish(struct fitting *fitting, int width, int height);
