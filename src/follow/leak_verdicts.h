/* Asks measure/trend.h about the live processes' devices. Each answer takes a replay of a trace, so
 * the questions are spaced by what they cost. */
#pragma once

#include "follow/follower.h"

/* `sharers` is how many followers have to share the time. */
void leak_verdicts_update(struct follower *follower, guint sharers);
