"""Names the tensors and arrays of a program that has just run out of memory.

This runs on a thread of its own, with the collector off. So it meets none of the failing thread's
exception, signals, tracer or PyTorch modes. It must leave no cycle behind, or the tensors that it
saw would outlive it.
"""

from __future__ import annotations

import sys

from mishaps import Mishaps

# Of the time limit, where PyTorch is there too.
CUPY_SHARE = 0.3


def name_all(seconds: float, failing_thread: int, modes: int) -> bytes:
    """Returns why the names are incomplete, or nothing."""
    mishaps, shortfall = Mishaps(), ""
    has_torch = sys.modules.get("torch") is not None
    if sys.modules.get("cupy") is not None:
        for_cupy = seconds * CUPY_SHARE if has_torch else seconds
        seconds -= for_cupy
        with mishaps:
            from cupy_arrays import name_arrays

            shortfall = name_arrays(for_cupy, failing_thread)
    if has_torch:
        with mishaps:
            from tensors import name_tensors

            shortfall = name_tensors(seconds, failing_thread, modes, mishaps) or shortfall
    return (shortfall or mishaps.first).encode("utf-8", "backslashreplace")
