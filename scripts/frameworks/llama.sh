# shellcheck shell=bash
# llama_release NUMBER BUILD SIZE. conda-forge offers a build for CUDA only where it sees a driver.
llama_release() {
    installer
    CONDA_OVERRIDE_CUDA=13.0 cached "llama/$1" "$1 $2" "llama.cpp b$1 from conda-forge ($3)" \
        make_conda "llama.cpp $1 $2*"
}

llama_release 7700 cuda130 "1.2 GB"
if [[ $1 == long ]]; then
    llama_release 6800 cuda126 "2 GB"
    llama_release 7880 cuda129 "1.5 GB"
fi
