#include "record/feeds/xla/messages.h"

#include "trace/format.h"

#include <stdlib.h>
#include <string.h>

/* What follows those words, or NULL. */
static const char *after(const char *text, const char *words) {
    const char *found = text ? strstr(text, words) : NULL;
    return found ? found + strlen(words) : NULL;
}

static bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/* Not with strtod, whose decimal mark is the program's locale's. */
static struct stated_refusal read_size(const char *text) {
    static const char prefixes[] = "KMGTP";
    char *rest = NULL;
    double number = (double)strtoull(text, &rest, 10), last_place = 1, unit = 1;
    if (*rest == '.')
        while (is_digit(*++rest))
            number += (*rest - '0') * (last_place /= 10);
    const char *prefix = *rest && rest[1] == 'i' ? strchr(prefixes, *rest) : NULL;
    if (prefix)
        unit = (double)(1ULL << 10 * (prefix - prefixes + 1));
    if (number * unit >= (double)INT64_MAX)
        return (struct stated_refusal){0};
    return (struct stated_refusal){.bytes = (uint64_t)(number * unit),
                                   .tolerance = prefix ? (uint64_t)(last_place * unit / 2) + 1 : 0};
}

struct stated_refusal refusal_stated_in(const char *message) {
    const char *size = after(message, "Out of memory while trying to allocate ")
                           ?: after(after(message, "Failed to allocate request for "), "(");
    /* Memory for collectives, and the host's, come from other pools than the arrays'. */
    const char *allocator = after(size, " with allocator ") ?: "";
    size_t length = strcspn(allocator, " ");
    if (!size || memmem(allocator, length, "host", strlen("host")) ||
        memmem(allocator, length, "collective", strlen("collective")))
        return (struct stated_refusal){0};
    struct stated_refusal stated = read_size(size);
    const char *device = after(size, " on device ordinal ") ?: after(size, " on device ");
    stated.device = device && is_digit(*device) ? (int)strtol(device, NULL, 10) : TRACE_NO_DEVICE;
    return stated;
}
