#include "diagnose/findings.h"

#include "diagnose/phrases.h"

static const struct {
    const char *cause;
    bool (*diagnose)(const struct scene *, struct finding *);
    bool is_last_resort;
} causes[] = {
    {"not-memory", diagnose_not_memory, false},
    {"host-memory", diagnose_host_memory, false},
    {"pinned-limit", diagnose_pinned_limit, false},
    {"unknown", diagnose_unknown, true},
};

void finding_add(GPtrArray *sentences, const char *sentence) {
    g_ptr_array_add(sentences, (void *)sentence);
}

static void finding_clear(void *element) {
    struct finding *finding = element;
    g_ptr_array_unref(finding->evidence);
    g_ptr_array_unref(finding->advice);
}

GArray *findings_for(const struct scene *scene) {
    scene = scene->whole ?: scene;
    GArray *findings = g_array_new(false, false, sizeof(struct finding));
    g_array_set_clear_func(findings, finding_clear);
    for (size_t i = 0; i < G_N_ELEMENTS(causes); i++) {
        if (causes[i].is_last_resort && findings->len)
            continue;
        struct finding finding = {causes[i].cause, NULL, g_ptr_array_new(), g_ptr_array_new()};
        if (causes[i].diagnose(scene, &finding))
            g_array_append_val(findings, finding);
        else
            finding_clear(&finding);
    }
    return findings;
}

const char *scene_title(const struct scene *scene) {
    const struct refusal *failure = scene->failure;
    if (scene->kind == AT_ERROR)
        return phrase("%s, which is not out-of-memory", phrase_error(scene->broken->sticky.status));
    if (scene->kind == AT_FAILURE ? failure->outcome == REFUSAL_KILLED
                                  : scene->kind == AT_END && scene->killed)
        return "the host ran out of RAM, not the GPU";
    if (scene->kind != AT_FAILURE)
        return NULL;
    const char *device = phrase_device(failure->origin.device);
    if (failure->memory == MEMORY_PINNED)
        return "pinned host memory ran out, not the GPU";
    if (failure->memory == MEMORY_ADDRESSES)
        return "CUDA could not reserve or map addresses";
    if (failure->memory == MEMORY_MANAGED)
        return "CUDA refused managed memory";
    if (failure->driver_refusals == 0)
        return phrase("PyTorch refused to allocate on %s", device);
    return phrase("%s ran out of memory", device);
}
