/* The file that takes a trace's place. The analyser begins it with what it keeps of the records so
 * far. The recorder, which has written more meanwhile, adds those and then goes on in it.
 * Until that moment the old file is whole. Functions that return an int give 0 or an errno value.
 */
#pragma once

#include "trace/writer.h"

/* How far the old file has been taken over. */
struct succession {
    ino_t inode; /* of the old file */
    struct trace_position position;
    uint32_t shifts[RECORD_DEFINITION_END]; /* to add to the number of a later definition */
};

/* The analyser's last step. It notes this in the padding. */
int successor_hand_over(const struct trace_writer *writer, const struct succession *succession);

struct successor {
    struct trace_writer writer;
    struct succession succession;
    struct encoder scratch;
};

int successor_open(struct successor *successor, const struct trace_writer *old, const char *path);
/* Adds the old file's records up to the first that ends at or after `until`. */
int successor_catch_up(struct successor *successor, const struct trace_writer *old, uint64_t until);
bool successor_renumbers(const struct successor *successor);

/* Once it has caught up: moves it to the old file's path and has `old` go on in it, or else changes
 * nothing. `litter` is set to a page that still keeps the old file's space, or NULL. */
int successor_take_over(struct successor *successor, struct trace_writer *old, void **litter);
void successor_close(struct successor *successor);
