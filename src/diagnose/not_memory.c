/* A sticky error broke the context. Libraries then fail with words that sound like memory. */
#include "diagnose/findings.h"
#include "diagnose/phrases.h"

bool diagnose_not_memory(const struct scene *scene, struct finding *finding) {
    if (scene->kind != AT_ERROR)
        return false;
    const struct process *process = scene->broken;
    finding->summary = "This is not about free memory. Kernels run in the background, so the one "
                       "at fault was most likely launched before this call.";
    finding_add(finding->evidence, process->refusals->len
                                       ? phrase("The program had got past %s.",
                                                phrase_count(process->refusals->len, "refusal"))
                                       : "No request for memory was refused.");
    for (guint i = 0; i < scene->lead_state->devices->len; i++) {
        const struct holdings *device = scene->lead_state->devices->pdata[i];
        if (device->card->capacity)
            finding_add(finding->evidence,
                        phrase("On %s this process held %s of %s.", phrase_device(device->where),
                               phrase_bytes(usage_footprint(device->usage)),
                               phrase_bytes(device->card->capacity)));
    }
    finding_add(finding->advice,
                "Run with CUDA_LAUNCH_BLOCKING=1, so that the error comes at the line at fault.");
    finding_add(finding->advice, "Run under compute-sanitizer, or on the CPU, where a bad index "
                                 "gives a plain error.");
    return true;
}
