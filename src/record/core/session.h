/* This process's trace and the lock around it. Trouble that may pass is waited out, with records
 * held back in memory. On any other the session says so once and stops for good. */
#pragma once

#include "record/core/trace_file.h"
#include "record/process/paths.h"

bool session_is_recording(void);
bool session_has_stopped(void);
/* In this very process, which a vfork child is not. Safe in a signal handler. */
bool session_has_begun(void);

void session_stop(int error);
void session_stop_because(int error, const char *reason);

/* Nothing that takes the loader's lock, or calls the driver, may run between these two. Locking can
 * renumber the definitions, so a definition's number is good only until the unlock. It fails once
 * the session has stopped, and unlocking then does nothing. */
__attribute__((warn_unused_result)) bool session_lock(void);
/* The rest of session_lock, for a thread that has just taken the bare lock. */
__attribute__((warn_unused_result)) bool session_enter(void);
void session_unlock(void);
bool session_is_locked(void); /* by this thread */

/* The rest of this group needs the lock. Returns true from the one call that makes the file. */
bool session_start(void);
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
/* Changes only in a forked child. */
uint32_t session_forks(void);

const struct trace_file *session_file(void);

/* These two are called without the lock, and are safe in a signal handler. */

/* NULL if the file holds every record so far. */
const char *session_why_unreadable(void);
/* Returns the header, and whether an earlier ending was a bad one. */
struct trace_header session_note_ending(enum trace_ending ending, int exit_status, bool *was_bad);

void session_forget(void);
