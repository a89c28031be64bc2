/* The errors that vLLM raises in Python or in its own extensions, which no hook in PyTorch sees.
 * Its engine and workers catch and log every one, and its other processes leave them uncaught. */
#pragma once

#include <stdbool.h>

/* Both need the GIL, and a place where Python code may run. */
void vllm_errors_watch(void);
/* Returns false until vLLM has defined its engine. */
bool vllm_errors_watch_engine(void);
