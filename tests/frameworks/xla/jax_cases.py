"""Small JAX programs for a card of 16 GiB: CASE NAME=JSON...

A parameter with the name of a remedy's action applies that remedy. Kernels compute nothing on the
simulator, so no case looks at a value.
"""

import ast
import ctypes
import json
import os
import subprocess
import sys
import threading
import timeit
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

ROW = 1 << 18  # float32 items in a MiB
MIB = 1 << 20


def mib(count):
    return jnp.ones((count, ROW))  # every filled array


def tell(**facts):
    Path("witness.json").write_text(json.dumps(facts))


def dtype_of(array):
    return "s4" if array.dtype == jnp.int4 else str(array.dtype)


def jaxs_own_account():
    """An array and its view of one device's part are both listed, so addresses tell them apart."""
    shards = {
        shard.data.unsafe_buffer_pointer(): shard
        for array in jax.live_arrays()
        if array.sharding.memory_kind == "device"
        for shard in array.addressable_shards
    }
    return {
        "arrays": [
            [s.device.id, dtype_of(s.data), s.data.shape, s.data.on_device_size_in_bytes()]
            for s in shards.values()
        ],
        "stats": [device.memory_stats() for device in jax.devices()],
    }


def every_way():
    """On two cards. It ends with all of its arrays live."""
    first, second = jax.devices()
    across = NamedSharding(Mesh(np.array([first, second]), "x"), PartitionSpec("x"))
    double = jax.jit(lambda x: (x * 2, x.sum(1).astype(jnp.bfloat16)), donate_argnums=0)
    put = jax.device_put(np.ones((300, 1024), np.int16))  # from the host
    copied = jax.device_put(put, second)
    aliased = jax.device_put(put, first, may_alias=True)
    sharded = jax.device_put(np.ones((64, 4096), np.float32), across)
    doubled, summed = double(sharded + 1)
    donated = mib(3)
    replaced = double(donated)
    deleted = mib(5)
    deleted.delete()
    pinned = jax.device_put(put, put.sharding.with_memory_kind("pinned_host"))
    borrowed = jnp.from_dlpack(copied)
    packed = jnp.ones(4096, jnp.int4)
    kept = [put, copied, aliased, sharded, doubled, summed, replaced, pinned, borrowed, packed]
    jax.block_until_ready(kept)
    tell(**jaxs_own_account())
    os._exit(0)


def loss(weights, batch):
    for weight in weights:
        batch = jnp.tanh(batch @ weight)
    return (batch**2).mean()


def train_step(weights, batch):
    return [w - 0.1 * g for w, g in zip(weights, jax.grad(loss)(weights, batch), strict=True)]


def training(rows=4096, pieces=1):
    # jnp.ones would send a scalar for each, whose hole a later block may or may not absorb.
    ones = jax.jit(lambda: jnp.ones((1024, 1024)))
    weights = [ones() for _ in range(8)]
    data = jnp.ones((rows, 1024))
    batch = data[: rows // pieces] if pieces > 1 else data
    step = jax.jit(train_step)
    plan = step.lower(weights, batch).compile().memory_analysis()
    sizes = {
        "arguments": plan.argument_size_in_bytes,
        "outputs": sum(weight.nbytes for weight in weights),
        "temporaries": plan.temp_size_in_bytes,
    }
    tell(step=sizes)
    for _ in range(3):
        weights = step(weights, batch)  # the training step
    jax.block_until_ready(weights)
    tell(step=sizes, **jaxs_own_account())
    print("trained")


def leaking(each=512, bound=False):
    step = jax.jit(lambda x: x + 1)
    batch, history = mib(each), []
    for _ in range(20 * 1024 // each):
        output = step(batch).block_until_ready()  # what piles up
        history.append(output.shape if bound else output)


def update(state, batch):
    return {name: value + batch for name, value in state.items()}


def undonated(each=3000, donate_argnums="()"):
    step = jax.jit(update, donate_argnums=ast.literal_eval(donate_argnums))
    state = {name: mib(each) for name in "abc"}
    batch = jnp.ones(ROW)
    for _ in range(3):
        state = step(state, batch)
    jax.block_until_ready(state)


def many_leaves(leaves=18, with_moments=False, donate_argnums="()"):
    """Its state is made leaf by leaf."""
    step = jax.jit(update, donate_argnums=ast.literal_eval(donate_argnums))
    state = {f"layer{index}": mib(500) for index in range(leaves)}
    moments = jax.tree.map(jnp.zeros_like, state) if with_moments else None
    jax.block_until_ready(moments)
    batch = jnp.ones(ROW)
    state = step(state, batch)
    jax.block_until_ready(state)


def one_array(size=13 * 1024 + 1, pieces=1):
    kept = mib(100)
    jax.block_until_ready([kept, mib(size // pieces)])


def one_operation():
    wide = mib(9000)
    wide = jnp.tanh(wide)
    wide.block_until_ready()


def transfer(size=20 * 1024 + 1, pieces=1):
    kept = mib(100)
    try:
        jax.device_put(np.broadcast_to(np.float32(0), (size // pieces, ROW)))  # the transfer
    except jax.errors.JaxRuntimeError as error:
        print("caught", str(error)[:18])
        print("after the failure", file=sys.stderr)
    return kept


def copy_to_a_full_card():
    with jax.default_device(jax.devices()[1]):
        resident = mib(10_000)
    jax.device_put(mib(7000), jax.devices()[1]).block_until_ready()
    return resident


def on_two_cards():
    across = NamedSharding(Mesh(np.array(jax.devices()), "x"), PartitionSpec("x"))
    jax.jit(lambda: mib(40_000), out_shardings=across)().block_until_ready()


def never_looking():
    """Each turn is refused, and only the last result is read."""
    step = jax.jit(lambda x: jnp.tile(x, (200, 1)))
    kept = mib(100)
    for _ in range(3):
        result = step(kept)
    (result + 1).block_until_ready()


def read_on_another_thread():
    def read(array):
        try:
            array.block_until_ready()
        except jax.errors.JaxRuntimeError:
            print("after the failure", file=sys.stderr)

    def widen(x):
        return jnp.tile(x, (200, 1))

    kept = mib(100)
    derived = jax.jit(widen)(kept) + 1
    for _ in range(2):
        reader = threading.Thread(target=read, args=[derived])
        reader.start()
        reader.join()


def autotuning():
    kept = mib(11_000).block_until_ready()
    shapes = [jax.ShapeDtypeStruct(shape, jnp.float32) for shape in [(1 << 20, 2048), (2048, 64)]]
    jax.jit(jnp.dot).lower(*shapes).compile()
    return kept


def with_a_busy_card():
    """No kernel ends while this runs, so any call that waited for one would never return."""
    step = jax.jit(lambda x: x + 1, donate_argnums=0)
    state = jax.device_put(np.ones(1024, np.float32))
    for _ in range(5):
        state = step(state)
        dropped = state * 2
        del dropped
    print("ready" if state.is_ready() else "not ready", flush=True)
    os._exit(0)


def small_steps(arrays, steps=200):
    step = jax.jit(lambda state: [part + 1 for part in state])
    state = [jnp.ones(256) for _ in range(arrays)]
    tell(seconds=min(timeit.repeat(lambda: step(state), number=steps, repeat=10)) / steps)


def holes():
    arrays = [mib(size) for size in (100, 4000, 100, 3000, 100, 4000)]
    del arrays[1::2]
    mib(7000).block_until_ready()


def another_library(size=6000):
    driver = ctypes.CDLL("libcuda.so.1")
    context, address = ctypes.c_void_p(), ctypes.c_uint64()
    driver.cuInit(0)
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    driver.cuCtxSetCurrent(context)
    if driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size * MIB)):
        sys.exit("the other library ran out of memory")


def beside_a_library(size=6000):
    kept = mib(500).block_until_ready()
    another_library(size)
    return kept


def beside_a_process(case):
    kept = mib(500).block_until_ready()
    status = subprocess.run([sys.executable, __file__, case, "size=6000"], check=False).returncode
    del kept
    sys.exit(status)


if __name__ == "__main__":
    knobs = (argument.split("=", 1) for argument in sys.argv[2:])
    globals()[sys.argv[1]](**{name: json.loads(value) for name, value in knobs})
