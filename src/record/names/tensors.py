"""Names PyTorch's tensors, and describes the program around them.

It must call nothing of PyTorch's that releases the GIL, as most operators do: if the interpreter
exits meanwhile, taking the GIL back aborts the process.
"""

from __future__ import annotations

import time
from types import FrameType

import facts
import torch
import verdicts
from allocator_variable import describe_allocator_variable
from calls import calls_in, describe_input
from graphs import Graphs
from heap import Heap
from keepers import describe_keepers
from libraries import describe_libraries, describe_servers, wanted_classes
from liveness import Flows
from mishaps import Mishaps
from models import Models
from name_record import OUT_OF_ROOM, OUT_OF_TIME, TOO_MANY_OBJECTS
from notebook import describe_cells
from objects import is_a
from pools import describe_pools
from roots import Roots, stacks, with_caller
from storages import TENSOR, Claim, Storages, gradient_of
from structure import describe_models
from training import describe_data_parallel, describe_what_is_ahead, leaves_of, mark_untrained
from unused import mark_unused

# Shares of the time limit by which each stage gives up, so that what was found still gets written.
WALKED, CLAIMED = 0.4, 0.7
# Nothing tells a pinned tensor from another without a call to CUDA.
MOST_ON_HOST = 1000
# The failing thread's, as the bits that thread_modes.c gives.
MODES = ("grad", "autocast", "autocast_cache")


def claim_variables(heap: Heap, models: Models, storages: Storages) -> None:
    for tensor, node in heap.instances(TENSOR):
        if id(tensor) in models.parameters:
            continue
        with storages.mishaps:
            if is_a(tensor, torch.nn.Parameter):
                models.claim_parameter(tensor, Claim(node, "parameter"))
            else:
                storages.add(tensor, Claim(node))
                storages.add(gradient_of(tensor), Claim(node, "gradient", suffix=".grad"))


def describe_uses(models: Models, graphs: Graphs | None, threads: list[list[FrameType]]) -> None:
    """The names are whole without this, so to run out of time here is no shortfall."""
    flows, mishaps = Flows(models.storages), models.storages.mishaps
    try:
        describe_keepers(models.heap, flows, threads[0])
        with mishaps:
            describe_data_parallel(models.heap)
            describe_what_is_ahead(threads[0], flows)
        # What is not seen to need a tensor may be in the part that was not searched.
        if models.heap.is_whole and graphs and graphs.is_whole:
            with mishaps:
                mark_untrained(models, graphs)
            with mishaps:
                mark_unused(graphs, threads, flows)
    except TimeoutError:
        pass


def find_and_write(seconds: float, failing_thread: int, mishaps: Mishaps) -> str:
    start = time.monotonic()
    threads = stacks(failing_thread)
    with mishaps:
        describe_cells(with_caller(threads))
    with mishaps:
        describe_servers(with_caller(threads))
    wanted = [TENSOR, torch.nn.Module, torch.optim.Optimizer, *wanted_classes()]
    heap = Heap(Roots(threads), wanted, seconds * WALKED)
    shortfall = "" if heap.is_whole else TOO_MANY_OBJECTS

    storages = Storages(start + seconds * CLAIMED, mishaps)
    try:
        models = Models(heap, storages)
        models.claim_modules()
        models.claim_optimizers()
        running = None
        with mishaps:
            calls = calls_in(threads[0]) if threads else []
            describe_input(calls, heap.reader)
            running = describe_models(heap, models, calls)
        with mishaps:
            describe_libraries(heap, with_caller(threads), storages)
        claim_variables(heap, models, storages)
        with mishaps:
            models.claim_inputs(threads)
        if threads:
            graphs = None
            with mishaps:
                graphs = Graphs(heap, storages, threads[0])
                graphs.claim_all()
                if running and graphs.is_whole:
                    share = running.share_in_graph(set(map(id, leaves_of(graphs))), calls)
                    facts.emit("progress", share_in_graph=share)
            describe_uses(models, graphs, threads)
    except TimeoutError:
        shortfall = OUT_OF_TIME

    largest = sorted(storages.by_address.values(), key=lambda storage: -storage.size)
    on_host = 0
    for storage in largest:
        on_host += storage.device.type == "cpu"
        if storage.device.type == "cpu" and on_host > MOST_ON_HOST:
            continue
        if time.monotonic() > start + seconds:
            return OUT_OF_TIME
        with mishaps:
            if not verdicts.write(storage, heap):
                return OUT_OF_ROOM
    return shortfall


def name_tensors(seconds: float, failing_thread: int, modes: int, mishaps: Mishaps) -> str:
    """Returns why the names are incomplete, or nothing."""
    if modes >= 0:
        facts.emit("modes", **{name: bool(modes >> bit & 1) for bit, name in enumerate(MODES)})
    with mishaps:
        describe_pools()
    with mishaps:
        describe_allocator_variable()
    with torch._C.DisableTorchFunction():
        return find_and_write(seconds, failing_thread, mishaps)
