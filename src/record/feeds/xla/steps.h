/* A step is one run of an executable. XLA returns before it is done, and puts a refusal in its
 * outputs, from which it spreads to all that is made of them. Only the first is a failure. */
#pragma once

#include "record/feeds/xla/pjrt.h"

/* The call has returned, with that error or NULL. */
void steps_see_dispatch(const struct pjrt_LoadedExecutable_Execute *call, pjrt_error *error);

/* jaxlib is about to read this, on any thread. It returns once any failure has been reported. */
void steps_see_error_read(pjrt_error *error);

/* Lets go of those that are not known to be done, whose client is about to go. */
void steps_forget(void);
