# shellcheck shell=bash disable=SC2154 # setup.sh sets $cache
# The simulator stands in for NVIDIA's libraries, so of those JAX needs only the compiler.
make_jax() {
    uv venv -p "$cache/python/3.12/bin/python" "$2"
    uv pip install -p "$2" --compile-bytecode --no-deps -r scripts/requirements/jax.txt \
        {jax,jaxlib,jax-cuda13-plugin,jax-cuda13-pjrt}=="$1"
}

jax_release() {
    python_release 3.12
    cached "jax-$1" "$(<scripts/requirements/jax.txt)" "JAX $1 (1 GB)" make_jax "$1"
}

jax_release 0.12.1
[[ $1 == test ]] || jax_release 0.10.2
