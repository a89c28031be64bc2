/* This process's trace and the lock around it. On any trouble the session says so once and stops
 * for good; its functions then do nothing. */
#pragma once

#include "record/paths.h"
#include "record/shield.h"
#include "record/trace_file.h"

bool session_is_recording(void);
bool session_has_stopped(void);

/* Nothing that takes the loader's lock, or calls the driver, may run between these two. Locking can
 * compact the file, so a definition's number is good only until the unlock. */
void session_lock(void);
void session_unlock(void);

/* The rest of this group needs the lock. Returns true from the one call that makes the file. */
bool session_start(void);
void session_stop(int error);
/* When the lock was taken, which is the time of every record written under it. */
uint64_t session_time_us(void);
/* Returns the emptied encoder whose fields session_write appends as one record. */
struct encoder *session_fields(void);
void session_write(enum trace_type type);
/* The quicker way to a record whose fields are a few numbers. */
void session_write_numbers(enum trace_type type, const uint64_t *numbers, size_t count);
/* The field for a block's address, which has to go into the next record. */
uint64_t session_block_field(uint64_t address);
uint32_t session_definition_count(enum trace_type type);
/* Changes whenever definitions are numbered afresh. */
uint32_t session_generation(void);

/* NULL without a trace of this very process, as in a vfork child. Safe in a signal handler. */
struct trace_header *session_header(void);
const struct trace_file *session_file(void);
/* Stops, and returns false, if someone has removed the file. Call it without the lock. */
bool session_file_exists(void);

void session_forget(void);
