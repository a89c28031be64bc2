"""CuPy programs that run out of memory, or do not. Usage: CASE [NAME=JSON]..."""

import json
import sys
import threading
from pathlib import Path

import cupy

MIB = 1 << 20
POOL = cupy.get_default_memory_pool()


def mib(count):
    return cupy.empty((count, 256, 1024), "float32")


def witness(pool=POOL):
    totals = {"used": pool.used_bytes(), "total": pool.total_bytes(), "limit": pool.get_limit()}
    Path("witness.json").write_text(json.dumps(totals))


def healthy():
    """It also prints all that the feed could have changed."""

    class Counting(cupy.cuda.MemoryHook):
        name = "Counting"
        sizes = []  # noqa: RUF012

        def malloc_postprocess(self, **details):
            self.sizes.append(details["size"])

    for _ in range(30):
        signal = mib(300)
        spectrum = cupy.abs(signal) * 2
    with Counting():
        spectrum = mib(5)
    mib(6)
    print(Counting.sizes, dict(cupy.cuda.memory_hook.get_memory_hooks()), spectrum.shape)
    print(cupy.cuda.get_allocator() == POOL.malloc, POOL.used_bytes(), POOL.total_bytes())
    witness()


def named():
    class Scan:
        def __init__(self):
            self.volume = cupy.empty((1000, 1024, 1024), "uint16")

    scan = Scan()
    tables = {"weights": cupy.empty((3000, 50_000))}
    corner = mib(700)[:10]
    try:
        cupy.empty((5, 20_000, 20_000), "complex64")
    except cupy.cuda.memory.OutOfMemoryError:
        witness()
    print(scan.volume.shape, len(tables), corner.shape)


def limited(limit=None, memory_fraction=None):
    if memory_fraction:
        POOL.set_limit(fraction=memory_fraction)
    elif limit:
        POOL.set_limit(size=limit * MIB)
    first = mib(1500)
    second = first + 1
    print(second.shape)


def leaking(bound=False):
    history = []
    state = mib(200)
    for _ in range(60):
        state = state * 2
        history.append(state)
        if bound:
            del history[:-2]


def one_large_array(pieces=1):
    kept = mib(2000)
    for _ in range(pieces):
        part = mib(7000 // pieces)
        del part
    print(kept.shape)


def fragmented(driver_pool=False):
    if driver_pool:
        cupy.cuda.set_allocator(cupy.cuda.MemoryAsyncPool().malloc)
    mib(4500)
    summary = mib(1)
    volume = mib(5000)
    print(summary.shape, volume.shape)


def on_a_thread():
    def work():
        own = mib(3000)
        print(mib(6000).shape, own.shape)

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


def dropped_pool():
    with cupy.cuda.using_allocator(cupy.cuda.MemoryPool().malloc):
        early = mib(3000)
    del early
    late = mib(100)
    try:
        mib(9000)
    finally:
        witness()
        print(late.shape)


def without_a_pool():
    cupy.cuda.set_allocator(None)
    kept = mib(3000)
    print(mib(6000).shape, kept.shape)


def beside_torch(empty_cache=False):
    import torch

    weights = torch.empty(1000, MIB, dtype=torch.uint8, device="cuda")
    grid = mib(500)
    borrowed = cupy.from_dlpack(weights)
    torch.empty(5000, MIB, dtype=torch.uint8, device="cuda")
    if empty_cache:
        torch.cuda.empty_cache()
    print(mib(3000).shape, grid.shape, borrowed.shape)


def before_torch(empty_cache=False):
    import torch

    grid = mib(500)
    mib(5000)
    if empty_cache:
        POOL.free_all_blocks()
    print(torch.empty(3000, MIB, dtype=torch.uint8, device="cuda").shape, grid.shape)


if __name__ == "__main__":
    case, *knobs = sys.argv[1:]
    pairs = (knob.split("=", 1) for knob in knobs)
    globals()[case](**{name: json.loads(value) for name, value in pairs})
