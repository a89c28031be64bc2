/* Writes each distinct definition once. Needs the session's lock. */
#pragma once

#include "record/session.h"

/* Starts a definition, whose fields the caller then encodes. */
struct encoder *intern_begin(enum trace_type type);

/* Returns the definition's number, or 0 once recording has stopped. `kept`, if given, is pointed at
 * a copy of the fields, which lasts as long as the session's generation. */
uint32_t intern_end(const uint8_t **kept);

/* Both steps at once, for fields that depend only on `words`. Words seen lately are not encoded. */
typedef void words_encoder(struct encoder *fields, const uint64_t *words, size_t count);
uint32_t intern_words(enum trace_type type, const uint64_t *words, size_t count,
                      words_encoder *encode);

/* The same, where each word is a field. */
uint32_t intern_numbers(enum trace_type type, const uint64_t *numbers, size_t count);

void intern_forget(void);
