"""Names the tensors and arrays of a program that has just run out of memory.

This runs on a thread of its own, with the collector off. So it meets none of the failing thread's
exception, signals, tracer or PyTorch modes. It must leave no cycle behind, or the tensors that it
saw would outlive it.
"""

from __future__ import annotations

import sys
import time

from mishaps import Mishaps

# Of the time limit, for each framework of arrays that has another beside it.
ARRAYS_SHARE = 0.3


def name_in(
    framework: str, seconds: float, failing_thread: int, modes: int, mishaps: Mishaps
) -> str:
    """Each part is imported only here, since it imports its framework."""
    if framework == "cupy":
        import cupy_arrays

        return cupy_arrays.name_arrays(seconds, failing_thread)
    if framework == "jax":
        import jax_arrays

        return str(jax_arrays.name_arrays(seconds, failing_thread))
    import tensors

    return tensors.name_tensors(seconds, failing_thread, modes, mishaps)


def name_all(seconds: float, failing_thread: int, modes: int) -> bytes:
    """Returns why the names are incomplete, or nothing."""
    mishaps, shortfall = Mishaps(), ""
    loaded = [name for name in ("cupy", "jax", "torch") if sys.modules.get(name) is not None]
    for framework in loaded:
        share = seconds if framework == loaded[-1] else seconds * ARRAYS_SHARE
        start = time.monotonic()
        with mishaps:
            shortfall = name_in(framework, share, failing_thread, modes, mishaps) or shortfall
        seconds -= min(time.monotonic() - start, share)
    return (shortfall or mishaps.first).encode("utf-8", "backslashreplace")
