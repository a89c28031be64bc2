"""One small job for each of Triton, CuPy and JAX. The argument names one."""

import sys

import libcuda
from libcuda import MIB, NO_CARD_HAS
from notes import note


def with_triton():
    import torch
    import witness
    from torch_parts import fail, what_triton_lacks
    from triton_kernel import double

    if lacks := what_triton_lacks():
        return note(lacks=lacks)
    witness.watch()
    numbers = torch.arange(4096.0)
    doubled = torch.empty(4096, device="cuda")
    double[(4,)](numbers.cuda(), doubled, width=1024)
    note(is_right=torch.equal(doubled.cpu(), 2 * numbers))
    return fail()


def with_cupy():
    import cupy

    kept = [cupy.zeros(size * MIB, "uint8") for size in (100, 200)]
    note(asked=NO_CARD_HAS, free=cupy.cuda.runtime.memGetInfo()[0])
    return kept, cupy.empty(NO_CARD_HAS, "uint8")


def with_cupys_pool():
    """It is refused at its pool's limit, on a second thread, and catches that."""
    import threading

    import cupy

    def work():
        try:
            cupy.empty((300, MIB), "uint8")
        except cupy.cuda.memory.OutOfMemoryError:
            note(used=pool.used_bytes(), total=pool.total_bytes())

    pool = cupy.get_default_memory_pool()
    pool.set_limit(size=512 * MIB)
    volume = cupy.ones((64, 1024, 1024), "float32")
    note(version=cupy.__version__, sum=float((volume[0] * 2).sum()))
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


def with_jax():
    """JAX takes three quarters of the card, and something else in the process then wants more."""
    import jax

    if jax.default_backend() != "gpu":
        return note(lacks="backend for this card")
    kept = jax.device_put(1.0).block_until_ready()
    with libcuda.dying_of_an_error():
        libcuda.enter()
        libcuda.ask_for(libcuda.free_memory() + 256 * MIB)
    return kept


if __name__ == "__main__":
    globals()[sys.argv[1]]()
