"""Runs that succeed, with `extra` MiB more at their tightest moment."""

import ctypes

from knobs import run_case
from nets import MIB, take


def library_takes(mib):
    address, size = ctypes.c_uint64(), ctypes.c_size_t(mib * MIB)
    assert ctypes.CDLL("libcuda.so.1").cuMemAlloc_v2(ctypes.byref(address), size) == 0


def one_step(extra=0):
    return take(1000), take(1000), take(extra)


def library_between_steps(extra=0):
    one_step()
    library_takes(1500)
    one_step(extra)


def library_beside_a_stranded_segment(extra=0):
    take(3000)
    kept = take(30)
    library_takes(4500)
    if extra:
        library_takes(extra)
    return kept


if __name__ == "__main__":
    run_case(globals())
