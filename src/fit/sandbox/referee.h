/* Decides on the calls that a trial's other fences cannot judge, such as its connections. It
 * stops accidents: a program could change an address after the referee has read it. */
#pragma once

#include "fit/sandbox/plan.h"

/* A call that changes a file's mode, owner, times or extended attributes, which Landlock lets
 * through, with the numbers of the arguments that name the file, or -1. */
struct attribute_call {
    int number, descriptor, path;
};

extern const struct attribute_call ATTRIBUTE_CALLS[]; /* ends with a 0 */

/* Answers the call that is waiting. */
void referee_answer(int questions, const struct plan *plan);
