/* The refused call pins host memory, though its error has the same words as a full GPU's. */
#include "diagnose/findings.h"
#include "diagnose/phrases.h"

#include <stdlib.h>

static bool can_stop_rounding(const char *torch_version) {
    char *rest = NULL;
    long major = strtol(torch_version ?: "", &rest, 10);
    long minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
    return major > 2 || (major == 2 && minor >= 14);
}

static void describe_rounding(const struct scene *scene, struct finding *finding) {
    const struct refusal *failure = scene->failure;
    const struct catalog *catalog = failure->process->catalog;
    uint64_t wanted = wanted_bytes(catalog, failure->site);
    bool is_torch = catalog_has_module(catalog, "/libtorch");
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
    finding_add(finding->advice, phrase("%s to pin up to %s less, which may or may not be enough.",
                                        how, phrase_bytes(waste)));
}

bool diagnose_pinned_limit(const struct scene *scene, struct finding *finding) {
    const struct refusal *failure = scene->failure;
    if (failure->memory != MEMORY_PINNED)
        return false;
    bool under_wsl = catalog_fact(failure->process->catalog, "wsl");
    finding->summary =
        under_wsl ? "This is WSL's limit on pinned (page-locked) host memory, not the GPU."
                  : "The host refused to pin (page-lock) more RAM. This is not GPU memory.";

    const struct usage *pinned = scene->lead->usage;
    finding_add(finding->evidence,
                phrase("This process was refused a total of %s. The most that it had pinned is %s.",
                       phrase_bytes(pinned->owned + failure->bytes),
                       phrase_bytes(MAX(pinned->held.peak, pinned->owned))));
    const struct holdings *device = state_device(scene->lead_state, failure->origin.device);
    if (device && device->ledger.free != UNKNOWN_BYTES)
        finding_add(finding->evidence,
                    phrase("%s had %s free, of %s.", phrase_device(device->where),
                           phrase_bytes(device->ledger.free),
                           phrase_bytes(device->card->capacity)));

    finding_add(finding->advice,
                "Leave this buffer unpinned (in PyTorch, pin_memory=False, in a DataLoader too). "
                "Copies to the GPU get slower, and nothing else changes.");
    describe_rounding(scene, finding);
    if (under_wsl)
        finding_add(finding->evidence,
                    "Documented, not measured here: NVIDIA's WSL guide says that pinned memory is "
                    "limited, and gives no number. Reported by users: limits of about 1 GB, or of "
                    "about half of Windows' RAM, which `ulimit -l` does not lift.");
    return true;
}
