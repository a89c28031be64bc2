/* A scene with its findings: what every report is made from. */
#pragma once

#include "advice/finding.h"
#include "measure/analysis.h"

struct diagnosis {
    struct scene *scene;       /* as it is shown, which may be a part of the run */
    struct analysis *analysis; /* of what it leads with, beside the whole run */
    GArray *findings;          /* struct finding, root cause first; empty if nothing was wrong */
    const char *stage;         /* where a failure came, as in the title; NULL if unknown */
    const char *title;         /* what happened and why, in a few words; NULL if nothing did */
    const char *tally;         /* what stands for it otherwise, such as "no failure recorded" */
    struct strings *strings;   /* the owner of its text */
};

/* A filter can make a report lead with another device than the one that was analysed. */
bool leads_with_subject(const struct diagnosis *diagnosis);

/* The process whose failure to come is the first finding; or NULL. */
static inline const struct process *forecast_in(const struct diagnosis *diagnosis) {
    const GArray *findings = diagnosis->findings;
    return findings->len ? g_array_index(findings, struct finding, 0).forecast_for : NULL;
}

struct diagnosis *diagnose(const struct run *run, struct moment moment,
                           const struct refusal *failure);
/* From a scene of the end, which must outlive it. */
struct diagnosis *diagnose_peak(const struct scene *end);
/* At whatever went wrong. */
struct diagnosis *diagnose_default(const struct run *run);
void diagnosis_free(struct diagnosis *diagnosis);
