/* What the simulated driver takes from a card for a request. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

struct charge {
    uint64_t bytes;           /* on the card, or in its page */
    struct shared_page *page; /* if it is small and the driver rounds */
};

/* These return false if it does not fit. */
bool charge(int place, uint64_t bytes);
bool charge_block(struct charge *taken, int place, uint64_t bytes, bool is_plain);
void refund_block(struct charge taken, int place);

#pragma GCC visibility pop
