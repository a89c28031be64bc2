/* The errors that vLLM raises in Python or in its own extensions, which no hook in PyTorch sees.
 * Its engine and workers catch and log every one, and its other processes leave them uncaught. */
#pragma once

/* Watches as much of vLLM as has been imported, so call it again later. It needs the GIL, and a
 * place where Python code may run. */
void vllm_errors_watch(void);
