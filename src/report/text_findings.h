/* The text report's verdict: why, what to try, and what the trace lacks. */
#pragma once

#include "report/page.h"
#include "report/report.h"

void put_findings(struct page *page, const struct scene *scene);
