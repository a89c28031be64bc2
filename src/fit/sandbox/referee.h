/* Decides on the connections and signals of a trial that shares the machine's network or pids. It
 * stops accidents: a program could change an address after the referee has read it. */
#pragma once

#include "fit/sandbox/plan.h"

/* Answers the call that is waiting. */
void referee_answer(int questions, const struct plan *plan);
