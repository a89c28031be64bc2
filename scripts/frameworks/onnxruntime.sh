# shellcheck shell=bash
[[ $1 == test ]] || from_pypi onnxruntime "onnxruntime for CUDA (about 3 GB)" make_environment
