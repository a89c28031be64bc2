/* What the stand-ins tell oomtrace-fit. docs/internals/fit.md has the format. Texts are the
 * project's own, so they need no escapes: keep quotation marks and backslashes out of them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* The answer includes up to `bytes` for `what`, such as "cuDNN's workspace", by estimate. A figure
 * that is no larger than an earlier one for the same text is not written again. */
void note_allowance(const char *what, uint64_t bytes);

/* The program needs what is not modelled. This ends a dry run, with the sentence as its message.
 * Outside a dry run the sentence goes to stderr. */
__attribute__((format(printf, 1, 2))) void note_unsupported(const char *format, ...);

/* The answer may be wrong, for the reason that the sentence gives. The doubt is not a grave one. */
__attribute__((format(printf, 1, 2))) void note_doubt(const char *format, ...);

bool is_dry_run(void);

#pragma GCC visibility pop
