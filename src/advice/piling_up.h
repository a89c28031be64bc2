/* A rise in words. */
#pragma once

#include "advice/finding.h"
#include "measure/trend.h"

void describe_leaking_lines(struct analysis *analysis, const struct rise *rise,
                            struct finding *finding);

/* For a rise that has a pace, as in: 12.00 MiB a minute for 3.5 h. */
const char *phrase_pace(const struct rise *rise);

/* All but the figures of a finding on a process that is growing, and has not failed. */
void describe_trend(const struct trend *trend, struct finding *finding);
