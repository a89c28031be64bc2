#include "advice/xla_fraction.h"

#include "base/phrase.h"
#include "trace/format.h"

#define FRACTION "XLA_CLIENT_MEM_FRACTION"
#define DEPRECATED_FRACTION "XLA_PYTHON_CLIENT_MEM_FRACTION"

static bool is_set(const struct catalog *catalog, const char *variable) {
    return *(catalog_fact(catalog, variable) ?: "");
}

const char *xla_fraction_variable_set(const struct catalog *catalog) {
    if (is_set(catalog, DEPRECATED_FRACTION))
        return DEPRECATED_FRACTION;
    return is_set(catalog, FRACTION) ? FRACTION : NULL;
}

/* The new name came before PJRT 0.57. Until the plug-in, CUDA was built into jaxlib itself. */
static bool may_lack_new_name(const struct catalog *catalog) {
    const char *unrecognised = catalog_fact(catalog, "unrecognised_" TRACE_FRAMEWORK_XLA);
    bool has_plugin =
        catalog_fact(catalog, "xla_allocator") || catalog_has_binary(catalog, "xla_cuda_plugin");
    return g_str_has_prefix(unrecognised ?: "", "PJRT 0.") || !has_plugin;
}

const char *xla_fraction_setting(const struct catalog *catalog, double fraction) {
    const char *unset = may_lack_new_name(catalog) ? DEPRECATED_FRACTION : FRACTION;
    return phrase("%s=%.2f", xla_fraction_variable_set(catalog) ?: unset, fraction);
}

const char *xla_fraction_aside(const struct catalog *catalog) {
    const char *variable = xla_fraction_variable_set(catalog);
    return variable ? phrase(" in place of %s", catalog_fact(catalog, variable)) : "";
}

/* Only an allocator with a pool has a limit. "platform" has had one that grows on demand. */
bool xla_preallocates(const struct catalog *catalog, int device) {
    g_autofree char *limit = g_strdup_printf("xla_limit_%d", device);
    return catalog_fact(catalog, limit) &&
           g_strcmp0(catalog_fact(catalog, "xla_preallocates"), "yes") == 0 &&
           g_strcmp0(catalog_fact(catalog, "xla_allocator"), "platform") != 0;
}
