"""Jobs for JAX's feed. The argument names one."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from libcuda import NO_CARD_HAS
from notes import mark, note


def failing():
    def widen(x):
        return jnp.tile(x, (NO_CARD_HAS // x.nbytes, 1))

    double = jax.jit(lambda x: x * 2, donate_argnums=0)
    table = jax.device_put(np.ones((2048, 4096), np.float16))
    state = double(jnp.ones((4096, 4096)))
    jax.block_until_ready([table, state])
    note(
        arrays=[[str(array.dtype), array.shape] for array in jax.live_arrays() if array.shape],
        stats=jax.devices()[0].memory_stats(),
        asked=NO_CARD_HAS // state.nbytes * state.nbytes,
    )
    try:
        jax.jit(widen)(state).block_until_ready()
    except jax.errors.JaxRuntimeError:
        mark("caught")


def running_ahead():
    """The products keep any card busy for far longer than it takes to dispatch them."""

    @jax.jit
    def slow(x):
        return jnp.tanh(jnp.dot(x, x, precision="highest"))

    start = jnp.ones((8192, 8192))
    slow(start).sum().block_until_ready()
    result = start
    for _ in range(12):
        result = slow(result)
    total = result.sum()
    note(was_ready=result.is_ready() or total.is_ready())
    total.block_until_ready()


if __name__ == "__main__":
    if jax.default_backend() == "gpu":
        globals()[sys.argv[1]]()
    else:
        note(lacks="backend for this card")
