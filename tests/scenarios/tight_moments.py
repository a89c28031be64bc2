"""Runs that come near the card's size. `extra` is MiB more at the tightest moment."""

import ctypes

from knobs import run_case
from nets import MIB, take
from torch import nn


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


def named_and_stranding(name):
    take(6000)
    model = nn.Module()
    model.register_buffer(name, take(3000))
    return model, take(3500)


if __name__ == "__main__":
    run_case(globals())
