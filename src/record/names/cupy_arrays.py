"""Gives each of CuPy's blocks the shape, name and holder of an array in it."""

from __future__ import annotations

import time
from typing import Any

import cupy
from heap import Heap
from name_record import IS_PARTIAL, OUT_OF_ROOM, OUT_OF_TIME, TOO_MANY_OBJECTS, write_name
from notebook import describe_cells
from objects import is_a
from roots import Roots, stacks, with_caller

WALKED = 0.6  # the share of the time limit by which the search gives up
# A subclass may have properties of its own under these names.
FIELDS = {name: getattr(cupy.ndarray, name) for name in ("data", "dtype", "nbytes", "shape")}


def field(array: object, name: str) -> Any:
    return FIELDS[name].__get__(array)


def arrays_by_memory(heap: Heap) -> list[tuple[Any, list[tuple[Any, int]]]]:
    """Largest first. Memory that an array only borrows is named by the framework that owns it."""
    found: dict[int, tuple[Any, list[tuple[Any, int]]]] = {}
    for array, node in heap.instances(cupy.ndarray):
        pointer = field(array, "data")
        if pointer is not None and not is_a(pointer.mem, cupy.cuda.memory.UnownedMemory):
            found.setdefault(pointer.mem.ptr, (pointer.mem, []))[1].append((array, node))
    return sorted(found.values(), key=lambda pair: -pair[0].size)


def write(memory: Any, arrays: list[tuple[Any, int]], heap: Heap) -> bool:
    """The name is that of the nearest variable, which may be a view of an array that has none."""
    array, node = next((pair for pair in arrays if heap.path(pair[1])), arrays[0])
    fitting = [other for other, _ in arrays if field(other, "nbytes") <= memory.size]
    largest = max(fitting, key=lambda other: field(other, "nbytes"), default=array)
    is_whole = field(array, "nbytes") == field(largest, "nbytes")
    shown, path = array if is_whole else largest, heap.path(node)
    return write_name(
        memory.ptr,
        name=path.name if path else "",
        holder=path,
        dtype=field(shown, "dtype").name,
        sizes=field(shown, "shape"),
        flags={IS_PARTIAL: path and not is_whole},
    )


def name_arrays(seconds: float, failing_thread: int) -> str:
    """Returns why the names are incomplete, or nothing."""
    deadline = time.monotonic() + seconds
    threads = stacks(failing_thread)
    describe_cells(with_caller(threads))
    heap = Heap(Roots(threads), [cupy.ndarray], seconds * WALKED)
    for memory, arrays in arrays_by_memory(heap):
        if time.monotonic() > deadline:
            return OUT_OF_TIME
        if not write(memory, arrays, heap):
            return OUT_OF_ROOM
    return "" if heap.is_whole else TOO_MANY_OBJECTS
