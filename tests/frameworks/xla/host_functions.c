/* The functions of cuDNN and cuBLAS that touch no card, which the simulator leaves to the real
 * libraries. With these, JAX's tests need not install those 1.4 GB. */
#include <stddef.h>

enum { CUDNN_MAJOR = 9, CUDNN_MINOR = 29 };

int cudnnGetProperty(int property, int *value) {
    *value = property == 0 ? CUDNN_MAJOR : property == 1 ? CUDNN_MINOR : 0;
    return 0;
}

size_t cudnnGetVersion(void) { return CUDNN_MAJOR * 10000 + CUDNN_MINOR * 100; }

const char *cublasGetStatusString(int status) { return "an error of the simulated cuBLAS"; }

#define DESCRIPTOR(name)                                                                           \
    int name##Create(void **descriptor) {                                                          \
        *descriptor = (void *)descriptor;                                                          \
        return 0;                                                                                  \
    }                                                                                              \
    int name##SetAttribute(void) { return 0; }                                                     \
    int name##GetAttribute(void) { return 0; }                                                     \
    int name##Destroy(void) { return 0; }

DESCRIPTOR(cublasLtMatmulDesc)
DESCRIPTOR(cublasLtMatrixLayout)
DESCRIPTOR(cublasLtMatmulPreference)
