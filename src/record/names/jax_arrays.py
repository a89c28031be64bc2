"""Gives each of JAX's blocks the name and holder of its array."""

from __future__ import annotations

import sys
import time
from typing import Any

from heap import Heap
from name_record import OUT_OF_ROOM, OUT_OF_TIME, TOO_MANY_OBJECTS, write_name
from notebook import describe_cells
from roots import Roots, stacks, with_caller

WALKED = 0.6  # the share of the time limit by which the search gives up
BLOCK_IN_HAND = 0  # see naming_records.h


def parts_of(array: Any) -> list[Any]:
    """One for each device. A deleted array has none."""
    if array.is_deleted():
        return []
    return [array] if len(array.sharding.device_set) == 1 else list(array._arrays)


def name_arrays(seconds: float, failing_thread: int) -> str:
    """Returns why the names are incomplete, or nothing."""
    if "cuda" not in getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", ()):
        return ""  # many libraries import JAX and never use it
    deadline = time.monotonic() + seconds
    threads = stacks(failing_thread)
    describe_cells(with_caller(threads))
    kind = sys.modules["jax._src.array"].ArrayImpl
    heap = Heap(Roots(threads), [kind], seconds * WALKED)
    # Of two names for one block the later stands, and the nearer to a variable is the better.
    found = sorted(heap.instances(kind), key=lambda pair: (-pair[0].nbytes, -pair[1]))
    for array, node in found:
        if time.monotonic() > deadline:
            return OUT_OF_TIME
        path = heap.path(node)
        if path is None:
            continue
        for part in parts_of(array):
            part.is_deleted()  # from this question the feed learns which block is in hand
            if not write_name(
                BLOCK_IN_HAND, name=path.name, holder=path, dtype="", sizes=(), flags={}
            ):
                return OUT_OF_ROOM
    return "" if heap.is_whole else TOO_MANY_OBJECTS
