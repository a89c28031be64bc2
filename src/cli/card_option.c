#include "cli/card_option.h"

#include "base/phrase.h"
#include "cli/options.h"

#include <glib.h>

struct gpu_model option_card(const char *option, const char *value) {
    const struct gpu_model *named = gpu_model_named(value);
    if (named)
        return *named;
    /* Four digits alone are a card that is not listed, or mebibytes with no unit. */
    bool may_be_name = g_regex_match_simple("^\\s*([a-z]|[0-9]{4}[ -]?(ti|super|ada|max|laptop|$))",
                                            value, G_REGEX_CASELESS | G_REGEX_RAW, 0);
    if (!may_be_name)
        return gpu_model_of_size(option_size(option, value));
    const char *alike = gpu_models_like(value);
    option_reject(option, value,
                  "a size such as 24G, or a card that oomtrace-fit --list-gpus names",
                  alike ? phrase("Did you mean %s?", alike) : NULL);
}
