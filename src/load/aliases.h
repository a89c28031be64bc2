/* For a compaction the recorder may define its stacks and shapes afresh, beside the earlier
 * copies. This gives all copies of one the first one's number. */
#pragma once

#include "trace/reader.h"

struct aliases;

struct aliases *aliases_new(void);
void aliases_free(struct aliases *aliases);
void aliases_see(struct aliases *aliases, const struct trace_record *record);

/* For a reader. It follows later calls of aliases_see. */
const struct trace_aliases *aliases_table(const struct aliases *aliases);
