/* Settings that are words, as people type them. */
#pragma once

#include <stdbool.h>

/* `words` has a space before and after each. Case and surrounding blanks do not matter. */
bool is_one_of(const char *text, const char *words);

/* On, unless the variable says otherwise. One that says neither gets a notice, once. */
bool switch_is_on(const char *variable, _Atomic bool *has_complained);
