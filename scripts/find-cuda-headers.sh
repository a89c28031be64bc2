#!/bin/sh
# Prints the first folder that holds CUDA's headers of version 12 or later, or nothing. Only names
# are read from the runtime's header, so crt/ is not needed.
for folder in "${CUDA_HOME:-/nonexistent}/include" /usr/local/cuda/include /usr/include \
    "${OOMTRACE_CACHE:-/nonexistent}/cuda/nvidia/cu13/include"; do
    if grep -qs PFN_cuGetProcAddress_v12000 "$folder/cudaTypedefs.h" &&
        [ -f "$folder/cuda.h" ] && [ -f "$folder/cuda_runtime_api.h" ]; then
        echo "$folder"
        break
    fi
done
