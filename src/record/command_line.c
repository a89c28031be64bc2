#include "record/command_line.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static bool starts_with_credential(const char *text) {
    static const char *const words[] = {"token", "key", "secret", "passw", "credential"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (strncasecmp(text, words[i], strlen(words[i])) == 0)
            return true;
    return false;
}

/* Where the name that `text` is part of stops. */
static const char *end_of_name(const char *text) { return text + strcspn(text, "=: \t\n"); }

void command_line_mask(const char *arguments, size_t length, char *out, size_t size) {
    size_t used = 0;
    bool is_secret = false;
    out[0] = '\0';
    for (const char *argument = arguments; argument < arguments + length && used < size;
         argument += strlen(argument) + 1) {
        const char *word = argument;
        while (*word && !starts_with_credential(word))
            word++;
        const char *name_end = end_of_name(word);
        const char *url = strstr(argument, "://");
        if (url && url < name_end && url[3 + strcspn(url + 3, "@/ ")] == '@')
            name_end = url + 2; /* a user and password come next */

        /* One argument may hold a whole script or JSON object, so all that follows is hidden. */
        bool holds_value = *name_end;
        int shown = is_secret ? 0 : (int)(name_end - argument) + holds_value;
        used += (size_t)snprintf(out + used, size - used, "%s%.*s%s", used ? " " : "", shown,
                                 argument, is_secret || holds_value ? "***" : "");
        is_secret = argument[0] == '-' && *word && !holds_value;
    }
}
