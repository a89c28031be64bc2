#!/bin/sh
# Prints the first folder that holds CUDA driver headers of version 12 or later, or nothing.
for folder in "${CUDA_HOME:-/nonexistent}/include" /usr/local/cuda/include /usr/include \
    "${OOMTRACE_CACHE:-/nonexistent}/cuda/nvidia/cu13/include"; do
    if grep -qs PFN_cuGetProcAddress_v12000 "$folder/cudaTypedefs.h"; then
        echo "$folder"
        break
    fi
done
