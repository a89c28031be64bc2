/* cuRAND's generators on the card. PyTorch's random numbers come from kernels of its own. */
#include "sim/libraries/library.h"

/* clang-format off */
MAKES_TOKEN(curandCreateGenerator) SUCCEEDS(curandDestroyGenerator) SUCCEEDS(curandSetStream)
SUCCEEDS(curandSetPseudoRandomGeneratorSeed) SUCCEEDS(curandSetGeneratorOffset)
SUCCEEDS(curandSetGeneratorOrdering) SUCCEEDS(curandSetQuasiRandomGeneratorDimensions)
SUCCEEDS(curandGenerateSeeds) SUCCEEDS(curandGenerate) SUCCEEDS(curandGenerateLongLong)
SUCCEEDS(curandGenerateUniform) SUCCEEDS(curandGenerateUniformDouble) SUCCEEDS(curandGenerateNormal)
SUCCEEDS(curandGenerateNormalDouble) SUCCEEDS(curandGenerateLogNormal)
SUCCEEDS(curandGenerateLogNormalDouble) SUCCEEDS(curandGeneratePoisson)
