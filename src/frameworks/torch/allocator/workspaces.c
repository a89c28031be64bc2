#include "frameworks/torch/allocator/workspaces.h"

#include <string.h>

uint64_t workspace_key(struct catalog *catalog, const struct step *step) {
    static const char *const passes[] = {"raw_cudnn_convolution_forward",
                                         "raw_cudnn_convolution_backward_input",
                                         "raw_cudnn_convolution_backward_weight"};
    if (step->site.shape || !step->site.native_stack)
        return 0;
    const GArray *stack = catalog_native_stack(catalog, step->site.native_stack);
    FOR_EACH(const struct frame, frame, stack)
        for (size_t pass = 0; frame->function && pass < G_N_ELEMENTS(passes); pass++)
            if (strstr(frame->function, passes[pass]))
                return step->bytes * G_N_ELEMENTS(passes) + pass;
    return 0;
}
