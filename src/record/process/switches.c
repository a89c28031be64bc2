#include "record/process/switches.h"

#include "record/process/notice.h"
#include "system/environment.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

bool is_one_of(const char *text, const char *words) {
    char word[8] = "", spaced[sizeof word + 2], extra = 0;
    if (sscanf(text, "%7s %c", word, &extra) != 1)
        return false;
    (void)snprintf(spaced, sizeof spaced, " %s ", word);
    return strcasestr(words, spaced);
}

bool switch_is_on(const char *variable, _Atomic bool *has_complained) {
    const char *text = setting(variable) ?: "on";
    bool is_off = is_one_of(text, " off 0 no false ");
    if (!is_off && !is_one_of(text, " on 1 yes true ") && !atomic_exchange(has_complained, true))
        notice("ignoring %s=%s: give on or off", variable, text);
    return !is_off;
}
