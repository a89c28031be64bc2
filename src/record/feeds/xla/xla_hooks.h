/* The functions that stand in PJRT's table. Each makes the real call, and changes nothing of it. */
#pragma once

#include "record/feeds/xla/pjrt.h"

/* Puts them in a copy of `plugin`, wherever that has the entry. */
void xla_hooks_install(struct pjrt_table *copy, size_t entry_count);
