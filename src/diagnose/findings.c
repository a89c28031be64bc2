#include "diagnose/findings.h"

static const struct {
    const char *cause;
    bool (*diagnose)(const struct scene *, struct finding *);
    bool is_last_resort;
} causes[] = {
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
    GArray *findings = g_array_new(false, false, sizeof(struct finding));
    g_array_set_clear_func(findings, finding_clear);
    for (size_t i = 0; scene->kind == AT_FAILURE && i < G_N_ELEMENTS(causes); i++) {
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
