"""A job on the bare driver, whose steps are its arguments: take=MIB, free, note=JSON and so on."""

import ctypes
import json
import os
import subprocess
import sys
import time

from oomtrace_fit import notes

cuda = ctypes.CDLL("libcuda.so.1")
held = []


def enter(device):
    context = ctypes.c_void_p()
    assert cuda.cuInit(0) == 0
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), int(device)) == 0
    assert cuda.cuCtxSetCurrent(context) == 0


def take(mebibytes):
    """The size is an expression, so that a {NAME} can be a part of it."""
    address, size = ctypes.c_uint64(), ctypes.c_size_t(int(eval(mebibytes) * 2**20))
    if cuda.cuMemAlloc_v2(ctypes.byref(address), size) != 0:
        sys.exit("refused")
    held.append(address)


def free(_):
    cuda.cuMemFree_v2(held.pop())


def note(text):
    notes.write(**json.loads(text))


def progress(unsettled):
    lists = {"seen": ["2 training steps"], "missed": ["evaluation"]}
    reasons = [unsettled] if unsettled else []
    now = time.monotonic_ns()
    notes.write("progress", stage="training step 2", time_ns=now, unsettled=reasons, **lists)


def describe(_):
    name, total, count = ctypes.create_string_buffer(99), ctypes.c_size_t(), ctypes.c_int()
    cuda.cuDeviceGetName(name, len(name), 0)
    cuda.cuDeviceTotalMem_v2(ctypes.byref(total), 0)
    cuda.cuDeviceGetCount(ctypes.byref(count))
    print(f"{count.value} x {name.value.decode()}, {total.value >> 20} MiB")


def child(steps):
    subprocess.run([sys.executable, __file__, *steps.split(",")], check=True)


def sleep(seconds):
    time.sleep(float(seconds))


def leave(status):
    sys.exit(eval(status))


if __name__ == "__main__":
    enter(os.getenv("LOCAL_RANK", "0"))
    for step in sys.argv[1:]:
        name, _, argument = step.partition("=")
        globals()[name](argument)
