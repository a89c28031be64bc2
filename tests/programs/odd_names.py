"""Gives its argument as the name of a file, a function, an allocation and a phase, and fails."""

import ctypes
import os
import sys

name = sys.argv[1]
cuda, recorder = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(None)
context, address = ctypes.c_void_p(), ctypes.c_void_p()
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)

SOURCE = """def allocate(size):
    return cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size))
"""
scope = dict(globals())
exec(SOURCE, scope)
allocate = scope["allocate"]
allocate.__code__ = allocate.__code__.replace(
    co_filename=f"{name}.py", co_name=name, co_qualname=name
)
allocate(1 << 20)
recorder.oomtrace_v1_label(address, os.fsencode(name))
recorder.oomtrace_v1_phase(os.fsencode(name))
sys.exit(allocate(1 << 40) != 0)
