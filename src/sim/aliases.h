/* Further names for an exported function. */
#pragma once

#define ALIAS(of, name) extern __typeof__(of) name __attribute__((alias(#of)))

/* Exports `function` as `symbol`, such as "cudaFree@libcudart.so.12", where CUDA's releases give
 * one name several meanings. With @@ it also serves callers that ask for no version. A plain export
 * serves every version. src/sim/runtime/versions.map lists the versions. */
#define VERSIONED(function, symbol) __asm__(".symver " #function ", " symbol)
