/* Preloaded, it makes ggml look like a release whose tensors have another layout. */
#include <stddef.h>

size_t ggml_tensor_overhead(void);
size_t ggml_tensor_overhead(void) { return 400; }
