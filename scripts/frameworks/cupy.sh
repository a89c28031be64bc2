# shellcheck shell=bash
[[ $1 == test ]] || from_pypi cupy "CuPy, with PyTorch for CUDA 12 (about 7 GB)" make_environment
