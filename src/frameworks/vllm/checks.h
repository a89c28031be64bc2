/* The checks with which vLLM declines to start. Several causes can be behind one. */
#pragma once

#include "advice/finding.h"
#include "frameworks/vllm/server.h"

/* The KV cache that the longest sequence needs; 0 if unknown. */
uint64_t check_needed(const struct server *server);
/* How far it was from starting; 0 if unknown. */
uint64_t check_missing(const struct server *server);
/* Whether it would have passed but for processes that are no part of the run. */
bool check_blames_others(const struct server *server);

/* All but the headline. */
void explain_check(const struct server *server, struct finding *finding);
