# shellcheck shell=bash
[[ $1 == test ]] || from_pypi vllm "vLLM, with its PyTorch (about 10 GB)" make_environment
