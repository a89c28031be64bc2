/* What a traced program prints of a leak, before it fails. */
#pragma once

#include "measure/trend.h"

/* `folder` is the run's. The caller frees the text. */
char *warning_text(const struct trend *trend, const char *folder, bool colour);
