/* Records of one naming: its start, PyTorch's pools, a name for each storage, and its end. */
#pragma once

#include "trace/encoder.h"
#include "trace/format.h"

/* The sizes count only if the dtype is not empty. */
struct tensor_naming {
    uint64_t address;
    unsigned flags;
    size_t rank;
    uint64_t sizes[TRACE_MAX_RANK];
    const char *texts[NAME_TEXT_COUNT];
};

/* A feed's own facts, which the next naming that this thread starts then begins with. */
struct preface {
    void (*write)(const void *context);
    const void *context;
};
extern __thread struct preface naming_preface;

/* A pool without addresses sets this while a naming is open, whenever the thread asks about one of
 * its blocks. A name with no address is for that block. */
extern __thread uint64_t block_in_hand;
bool naming_is_open(void);

void record_naming_start(void);
/* These two return false once the naming has had its share of the trace. */
bool record_name(const struct tensor_naming *name);
/* `texts` has the kind, and then keys and values in turn. */
bool record_program_fact(const char *const *texts, size_t count);
bool record_naming_numbers(enum trace_type type, const uint64_t *numbers, size_t count);
void record_naming_end(const char *shortfall);

/* A fact about the whole process, which outlasts this naming. */
void record_masked_fact(const char *name, const char *code);
