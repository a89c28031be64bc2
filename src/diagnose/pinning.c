/* PyTorch's rounding of pinned buffers, which bears on more than one cause. */
#include "diagnose/findings.h"
#include "diagnose/phrases.h"

#include <stdlib.h>

static bool can_stop_rounding(const char *torch_version) {
    char *rest = NULL;
    long major = strtol(torch_version ?: "", &rest, 10);
    long minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
    return major > 2 || (major == 2 && minor >= 14);
}

void advise_on_pinned_rounding(const struct scene *scene, struct finding *finding) {
    const struct refusal *failure = scene->failure;
    const struct catalog *catalog = failure->process->catalog;
    uint64_t wanted = wanted_bytes(catalog, failure->site);
    bool is_torch = catalog_uses_pytorch(catalog);
    if (wanted < failure->bytes)
        finding_add(finding->evidence,
                    phrase("The tensor needs %s; PyTorch rounds that up to a power of two, %s.",
                           phrase_bytes(wanted), phrase_bytes(failure->bytes)));
    else if (wanted == UNKNOWN_BYTES && is_torch && (failure->bytes & (failure->bytes - 1)) == 0)
        finding_add(finding->evidence, "The size is possibly rounded: PyTorch pins powers of two.");

    uint64_t waste =
        scene->lead->rounding + (wanted < failure->bytes ? failure->bytes - wanted : 0);
    if (waste < (scene->lead->usage->owned + failure->bytes) / 20)
        return;
    /* With only the first of these set, some releases reuse a block that is too small. */
    const char *how = can_stop_rounding(catalog_fact(catalog, "torch"))
                          ? "Set PYTORCH_ALLOC_CONF="
                            "pinned_max_round_threshold_mb:128,pinned_max_cached_size_mb:128"
                          : "Pin buffers whose sizes are powers of two";
    finding_advise(finding,
                   phrase("%s to pin up to %s less, which may or may not be enough.", how,
                          phrase_bytes(waste)),
                   "pin-exactly", .frees = waste);
}
