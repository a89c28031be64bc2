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

/* An array of struct finding, root cause first. Empty unless the scene is at a failure. */
GArray *findings_for(const struct scene *scene);

void finding_add(GPtrArray *sentences, const char *sentence);

/* Each cause has a file, and a row in findings.c. It returns false if it does not hold. */
bool diagnose_pinned_limit(const struct scene *scene, struct finding *finding);
bool diagnose_unknown(const struct scene *scene, struct finding *finding);
