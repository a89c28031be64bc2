/* No cause was established, so this gives the figures that bear on the failure and no verdict. */
#include "causes/cause.h"
#include "measure/tenants.h"

struct figures {
    uint64_t free;
    uint64_t siblings; /* held by the run's other processes; strangers have their own finding */
};

static enum weight detect(struct analysis *analysis, struct figures *figures) {
    const struct inventory *device = analysis->device;
    figures->free = device ? device->ledger.free : UNKNOWN_BYTES;
    for (size_t i = 0; device && i < device->usage->listed_count; i++)
        if (kinship_of(analysis, device->usage->listed[i].pid) == OF_THIS_RUN)
            figures->siblings += device->usage->listed[i].bytes;
    return ROOT;
}

static const char *summarise(struct analysis *analysis, uint64_t free_bytes) {
    const struct refusal *request = analysis->request;
    if (request->memory == MEMORY_ADDRESSES)
        return phrase("%s failed. It reserves or maps addresses, and asks for no GPU memory.",
                      refusal_api_name(request));
    if (request->memory == MEMORY_MANAGED)
        return "Managed memory draws on the host's RAM as well as the card's.";
    if (free_bytes == UNKNOWN_BYTES)
        return "The request was refused. The card's free memory could not be read.";
    const char *room = phrase_bytes(free_bytes);
    bool is_roomy = free_bytes > CONTEXT_ALLOWANCE;
    if (request->words && !request->driver_refusals)
        return phrase("As the program ended, the card had %s free.%s", room,
                      is_roomy ? " It may have reached the limit of a pool of its own." : "");
    if (request->bytes == 0)
        return phrase("The card had %s free, %s.", room,
                      is_roomy ? "so it may not be the card's memory that ran out"
                               : "too little for what CUDA itself needed");
    if (request->bytes > analysis->device->card->capacity)
        return phrase("The request is larger than the whole card, %s.",
                      phrase_bytes(analysis->device->card->capacity));
    const struct shortage *shortage = shortage_of(analysis);
    if (request->bytes > free_bytes)
        return phrase("The card had %s free, which is %s too little.", room,
                      phrase_bytes(shortage ? shortage->missing : request->bytes - free_bytes));
    if (request->pool && request->driver_bytes > free_bytes)
        return phrase("%s needed a new segment of %s to put it in, and the card had %s free.",
                      phrase_capital(phrase_pool(request->pool)),
                      phrase_bytes(request->driver_bytes), room);
    return phrase("The request was refused although the card had %s free.", room);
}

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    const struct framework *framework = analysis->framework;
    const struct refusal *request = analysis->request;
    const struct inventory *device = analysis->device;
    finding->summary = summarise(analysis, figures->free);
    if (request->driver_hidden_by)
        advise(finding, REMEDY(PRELOAD_FIRST),
               "For a cause, put liboomtrace.so first in LD_PRELOAD, or use oomtrace-run: %s comes "
               "before it, and hides the driver's calls.",
               request->driver_hidden_by);
    else if (request->pool && !request->driver_refusals && framework->words.set_cap)
        add_evidence(finding,
                     "%s refused it without asking the driver, as it does under a cap such as %s.",
                     framework->name, framework->words.set_cap);
    if (!device)
        return;
    if (figures->siblings > device->card->capacity / NOTABLE_SIBLINGS_DIVISOR)
        add_evidence(finding, "Other processes of this run held %s of the card.",
                     phrase_bytes(figures->siblings));
    describe_top_line(device, finding);
    uint64_t stranded = bytes_less(device->layout.stranded, device->layout.unplaced_idle);
    if (request->bytes && stranded > request->bytes / NOTABLE_STRANDED_DIVISOR)
        add_evidence(finding, "%s lay idle between %ss, in holes of at most %s.",
                     phrase_bytes(stranded), device->wording->words.block,
                     phrase_bytes(device->layout.largest_hole));
    if (request->pool && framework->replay && analysis->layout->largest_hole >= request->bytes)
        add_evidence(finding, "A hole serves only its own stream and pool, and none that this "
                              "request could use was large enough.");
}

DEFINE_CAUSE(unknown, FIGURE(free), FIGURE(siblings));
