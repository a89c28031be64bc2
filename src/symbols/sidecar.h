/* The file beside a trace that holds what was looked up in the job's binaries and sources, so that
 * a report needs neither. docs/internals/symbols.md describes it. */
#pragma once

#include "symbols/frame.h"
#include "trace/format.h"

#define SIDECAR_SUFFIX ".symbols"
#define SIDECAR_OPENING "{\"oomtrace_symbols\":1," /* the format's version */

struct sidecar;

/* A file that is missing, damaged or another trace's reads as empty. */
struct sidecar *sidecar_read(const char *trace_path, const struct trace_header *header);
void sidecar_free(struct sidecar *sidecar);

/* The frames at `at`'s address in the binary with this key, or NULL. The caller frees them. */
GArray *sidecar_frames(const struct sidecar *sidecar, const char *binary, struct frame at);
bool sidecar_has_frames(const struct sidecar *sidecar, const char *binary, uint64_t address);
void sidecar_add_frames(struct sidecar *sidecar, const char *binary, uint64_t address,
                        const GArray *frames);

/* Copies them from another sidecar in the folder, if one has them. */
bool sidecar_borrow_frames(struct sidecar *sidecar, const char *binary, uint64_t address);

/* The text of a frame's line, or NULL. */
const char *sidecar_line(const struct sidecar *sidecar, const struct frame *frame);
void sidecar_add_line(struct sidecar *sidecar, const struct frame *frame, const char *text);

/* Writes the file if anything was added, and keeps what others have written meanwhile. A failure
 * is silent: a report that lacks names says so itself. */
void sidecar_write(struct sidecar *sidecar);
