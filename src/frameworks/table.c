/* Every framework that the analyser knows. */
#include "frameworks/cupy/cupy.h"
#include "frameworks/ggml/ggml.h"
#include "frameworks/onnxruntime/onnxruntime.h"
#include "frameworks/torch/torch.h"
#include "frameworks/vllm/vllm.h"
#include "frameworks/xla/xla.h"

static const struct framework *const table[] = {&torch_framework, &vllm_framework,
                                                &ggml_framework,  &xla_framework,
                                                &cupy_framework,  &onnxruntime_framework};

__attribute__((constructor)) static void register_table(void) {
    static const GPtrArray rows = {(void **)table, G_N_ELEMENTS(table)};
    frameworks = &rows;
}
