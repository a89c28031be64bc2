"""Writes that no operator shows: by compiled code, Triton, CUDA graphs and collectives.

A tensor that one of these may have written must not pass for true.
"""

from __future__ import annotations

import functools
import threading
from typing import Any

import torch

from oomtrace_fit import imports
from oomtrace_fit.compat import objects
from oomtrace_fit.values import compute, store
from oomtrace_fit.values.operators import Call, tensors_in
from oomtrace_fit.values.store import Trust, address_of, is_float, records

# What these receive comes from another process, which cannot say how far it is trusted.
_RECEIVERS = ("broadcast_", "recv_", "recv_any_source_", "scatter_")


class _Thread(threading.local):
    is_in_collective = False


_thread = _Thread()


def _on_card(value: Any) -> list[Any]:
    tensors = (each for each in tensors_in(value) if type(each).__name__ != "FakeTensor")
    return [each for each in tensors if each.is_cuda and torch._C._has_storage(each)]


def _watch_compiled_graphs(module: Any) -> None:
    graph_type = getattr(module, "CompiledFxGraph", None)
    if graph_type is None or graph_type.__module__ != module.__name__:
        return
    call = graph_type.__call__

    @functools.wraps(call)
    def call_and_distrust(self: Any, inputs: Any) -> Any:
        # The call empties `inputs` to free them early, so no tensor may be held here.
        mutated = list(map(address_of, _on_card([inputs[i] for i in self.mutated_input_idxs])))
        untouched = {records.get(address) for address in map(address_of, _on_card(inputs))}
        outputs = call(self, inputs)
        for address in mutated:
            store.distrust(address)
        for output in _on_card(outputs):
            if records.get(address_of(output)) not in untouched:
                store.forget(output)
        return outputs

    graph_type.__call__ = call_and_distrust


def _watch_triton(jit: Any) -> None:
    run = jit.JITFunction.run

    @functools.wraps(run)
    def run_and_distrust(self: Any, *args: Any, **kwargs: Any) -> Any:
        """A tensor that is the same throughout is taken for an output that was cleared."""
        for tensor in _on_card([args, list(kwargs.values())]):
            if address_of(tensor) in records and tensor.numel():
                with compute.on_host():
                    value, _ = store.read(tensor)
                    if value is None or not (value == value[(0,) * value.dim()]).all():
                        continue
                store.distrust(address_of(tensor))
                if is_float(tensor):  # a loss of zero is not plausible
                    store.forget(tensor)
        return run(self, *args, **kwargs)

    jit.JITFunction.run = run_and_distrust


def _watch_graph_replays() -> None:
    replay = torch.cuda.CUDAGraph.replay

    @functools.wraps(replay)
    def replay_and_distrust(self: Any) -> None:
        replay(self)
        for record in list(compute.written_by_graphs):
            record.distrust()

    torch.cuda.CUDAGraph.replay = replay_and_distrust


def _watch_replicas() -> None:
    """DataParallel hands its buffers to the other cards with NCCL."""
    broadcast = torch._C._broadcast_coalesced

    def broadcast_with_values(tensors: Any, *args: Any) -> Any:
        replicas = broadcast(tensors, *args)
        with compute.on_host():
            for source, *copies in zip(tensors, *replicas[1:]):
                value, trust = store.read(source)
                for copy in copies if value is not None else ():
                    store.write(copy, value, trust)
        return replicas

    torch._C._broadcast_coalesced = broadcast_with_values


def _is_pickle(tensors: list[Any]) -> bool:
    return all(each.dtype == torch.uint8 for each in tensors) and objects.is_sending()


def is_part_of_a_message(target: Any, source: Any) -> bool:
    """Whether this copy's bytes come from a collective, so that no guess may replace them."""
    return (_thread.is_in_collective and target.is_cuda and source.is_cuda) or _is_pickle([target])


def collective(call: Call) -> Any:
    """The simulator moves and reduces the bytes of small tensors, which are their content."""
    name, named = call.operator.name, call.named
    inputs = _on_card([each for key, each in named.items() if not key.startswith("output")])
    outputs = _on_card([each for key, each in named.items() if not key.startswith("input")])
    if _is_pickle(inputs + outputs) or not all(map(store.lies_on_card, inputs + outputs)):
        compute.forget([] if name == "send" else outputs)
        return call.run()
    with compute.on_host():
        trust = min((store.read(each)[1] for each in inputs), default=Trust.TRUE)
        for tensor in inputs + outputs:
            if store.read(tensor)[0] is None:  # or stale bytes would be sent, or be left
                store.write(tensor, compute.known_or_guessed(tensor)[0], Trust.GUESS)
    _thread.is_in_collective = True
    try:
        result = call.run()
    finally:
        _thread.is_in_collective = False
    with compute.on_host():
        for tensor in [] if name == "send" else outputs:
            is_message = name in _RECEIVERS and not is_float(tensor)
            store.adopt(tensor, Trust.TRUE if is_message else trust)
    return result


def install() -> None:
    imports.after_import("torch._inductor.codecache", _watch_compiled_graphs)
    imports.after_import("torch._inductor.output_code", _watch_compiled_graphs)
    imports.after_import("triton.runtime.jit", _watch_triton)
    _watch_graph_replays()
    _watch_replicas()
