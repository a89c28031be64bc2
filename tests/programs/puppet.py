"""Runs each line of its input as Python, on the simulated GPU, and answers when it is done.

Sizes are in MiB. `at` is the file and line that an allocation seems to come from.
"""

import ctypes
import sys
import threading
import time

MIB = 1 << 20
ARENA_MIB = 4096
cuda, oomtrace = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(None)
context = ctypes.c_void_p()
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)
arena = top = None


def call_at(at, function, *arguments):
    file, line = at
    source = "\n" * (line - 1) + "function(*arguments)"
    return eval(compile(source, file, "eval"), {"function": function, "arguments": arguments})


def malloc(size, at=("job.py", 1)):
    address = ctypes.c_uint64()
    call_at(at, cuda.cuMemAlloc_v2, ctypes.byref(address), ctypes.c_size_t(int(size * MIB)))
    return address


def free(address):
    cuda.cuMemFree_v2(address)


def block(size, at=("job.py", 2), offset=None):
    """In a pool of the program's own. Without an offset it gets addresses of its own."""
    global arena, top
    if arena is None:
        arena, top = malloc(ARENA_MIB).value, ARENA_MIB // 2
    if offset is None:
        offset, top = top, top + size
    address = ctypes.c_void_p(arena + int(offset * MIB))
    call_at(at, oomtrace.oomtrace_v1_block_alloc, address, ctypes.c_size_t(int(size * MIB)))
    return address


def drop(address):
    oomtrace.oomtrace_v1_block_free(address)


def churn(count):
    address, size = block(1, offset=0), ctypes.c_size_t(MIB)
    for _ in range(count):
        drop(address)
        oomtrace.oomtrace_v1_block_alloc(address, size)
    drop(address)


def fail(at=("job.py", 3)):
    malloc(1 << 20, at)
    oomtrace.oomtrace_v1_give_up()


def repeat(work, pause=0.01):
    def loop():
        while True:
            work()
            time.sleep(pause)

    threading.Thread(target=lambda: (cuda.cuCtxSetCurrent(context), loop()), daemon=True).start()


for command in sys.stdin:
    exec(command)
    print(flush=True)
