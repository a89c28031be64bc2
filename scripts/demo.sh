#!/usr/bin/env bash
# Runs a program out of GPU memory under oomtrace. Run it through `make demo`.
set -euo pipefail
cd "$(dirname "$0")/.."
build=$(realpath "$1")

# Prints the CUDA release that this Python's PyTorch was built for, without the slow import.
torch_cuda() {
    "$1" -c 'import importlib.util as u, runpy
folder = u.find_spec("torch").submodule_search_locations[0]
print(runpy.run_path(folder + "/version.py")["cuda"] or "")' 2>/dev/null || true
}

# The loader splits LD_PRELOAD at spaces, so the libraries are named without their folders.
libraries=$build/lib
preload=liboomtrace.so
if "$build/demo/has-gpu" 2>/dev/null; then
    gpu="the real GPU" usable='[0-9]*'
else
    gpu="a simulated GPU, since no real one was found" usable='13.*'
    libraries+=":$build/sim"
    unset CUDA_VISIBLE_DEVICES
    export SIMGPU_CARDS_MIB=22723
fi

program=("$build/demo/render") kind="a C program (no PyTorch for CUDA is at hand)"
for python in python3 python "$OOMTRACE_CACHE/test/bin/python"; do
    # shellcheck disable=SC2053 # a pattern on purpose
    if [[ $(torch_cuda "$python") == $usable ]]; then
        program=("$python" demo/train.py) kind="a PyTorch program"
        if [[ $gpu == *simulated* ]]; then
            scripts/setup.sh cuda
            make -s BUILD="$1" "$1/sim/libruntime.so"
            preload+=" libruntime.so"
        fi
        break
    fi
done

echo "==> Running $kind on $gpu. It is meant to fail."
echo "==> LD_PRELOAD=liboomtrace.so ${program[*]#"$PWD"/}"
export OOMTRACE_RUN="demo-$$"
LD_LIBRARY_PATH="$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" LD_PRELOAD=$preload \
    "${program[@]}" || true

if [[ ! -s ${OOMTRACE_DIR:-oomtrace-out}/$OOMTRACE_RUN/report.txt ]]; then
    echo "==> The demo left no report." >&2
    exit 1
fi
echo "==> For the whole report, from the saved trace: $1/bin/oomtrace-replay"
