/* The client's devices, and how its allocator is set up. */
#pragma once

#include "record/feeds/xla/pjrt.h"

/* Writes the facts that docs/internals/jax.md lists. */
void client_see_creation(const struct pjrt_Client_Create *creation);
void client_see_destruction(pjrt_client *client);

/* By CUDA's number, or else the one that was last used; NULL if there is no client. */
pjrt_device *client_device(int ordinal);
void client_note_use(pjrt_device *device);
