/* The refused call pins host memory, though its error has the same words as a full GPU's. */
#include "diagnose/findings.h"
#include "diagnose/phrases.h"

bool diagnose_pinned_limit(const struct scene *scene, struct finding *finding) {
    const struct refusal *failure = scene->failure;
    if (scene->kind != AT_FAILURE || failure->memory != MEMORY_PINNED ||
        failure->outcome == REFUSAL_KILLED)
        return false;
    bool under_wsl = catalog_fact(failure->process->catalog, "wsl");
    finding->summary =
        under_wsl ? "This is WSL's limit on pinned (page-locked) host memory, not the GPU."
                  : "The host refused to pin (page-lock) more RAM. This is not GPU memory.";

    const struct usage *pinned = scene->lead->usage;
    finding_add(finding->evidence, phrase("With this request the process would have pinned %s in "
                                          "all. The most that it ever had pinned is %s.",
                                          phrase_bytes(pinned->owned + failure->bytes),
                                          phrase_bytes(MAX(pinned->held.peak, pinned->owned))));
    const struct holdings *device = state_device(scene->lead_state, failure->origin.device);
    if (device && device->ledger.free != UNKNOWN_BYTES)
        finding_add(finding->evidence,
                    phrase("%s had %s free, of %s.", phrase_device(device->where),
                           phrase_bytes(device->ledger.free),
                           phrase_bytes(device->card->capacity)));

    finding_advise(
        finding,
        "Leave this buffer unpinned (in PyTorch, pin_memory=False, in a DataLoader too). "
        "Copies to the GPU get slower, and may no longer overlap other work.",
        "unpin");
    advise_on_pinned_rounding(scene, finding);
    if (under_wsl)
        finding_add(finding->evidence,
                    "Documented, not measured here: NVIDIA's WSL guide says that pinned memory is "
                    "limited, and gives no number. Reported by users: limits of about 1 GB, or of "
                    "about half of Windows' RAM, which `ulimit -l` does not lift.");
    return true;
}
