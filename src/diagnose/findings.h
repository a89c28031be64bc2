/* Why a request failed, and what to do about it. */
#pragma once

#include "model/scene.h"

/* The arrays hold sentences. All text is interned. */
struct finding {
    const char *cause;
    const char *summary;
    GPtrArray *evidence;
    GPtrArray *advice;
};

/* An array of struct finding, root cause first. Empty unless something went wrong at that moment.
 */
GArray *findings_for(const struct scene *scene);

/* What happened, in a few words; NULL if nothing did. */
const char *scene_title(const struct scene *scene);

void advise_on_pinned_rounding(const struct scene *scene, struct finding *finding);

void finding_add(GPtrArray *sentences, const char *sentence);

/* Each cause has a file, and a row in findings.c. It returns false if it does not hold. */
bool diagnose_host_memory(const struct scene *scene, struct finding *finding);
bool diagnose_not_memory(const struct scene *scene, struct finding *finding);
bool diagnose_pinned_limit(const struct scene *scene, struct finding *finding);
bool diagnose_unknown(const struct scene *scene, struct finding *finding);
