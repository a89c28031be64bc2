#!/usr/bin/env bash
# Copies the libraries that oomtrace uses into BUILD/gpu/lib, for a machine that lacks them.
# The C and C++ runtimes, and the compression libraries that every system has, stay behind.
set -euo pipefail
build=$1
mkdir -p "$build/gpu/lib"
{
    ldd "$build/bin/oomtrace-replay" | awk '/lib(glib|pcre|json-c|dw|elf)/ { print $3 }'
    "${CC:-cc}" -print-file-name=libunwind.so.8
} | xargs cp -L -t "$build/gpu/lib"
echo "==> Copy this checkout, with $build, to the machine with the GPU, and run: make check-gpu"
