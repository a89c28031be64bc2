"""The rule for most operators: run the card's kernel, for its allocations, then the host's."""

from __future__ import annotations

import contextlib
import weakref
from typing import Any

import torch

from oomtrace_fit.values import guesses, host, store
from oomtrace_fit.values.operators import Call, Key, map_tensors, tensors_in
from oomtrace_fit.values.store import CPU, SMALL, Trust, address_of, bytes_of, is_float, records

_KeySet = torch._C.DispatchKeySet
_PLAIN_KEYS = _KeySet(Key.BackendSelect)
_WRAPPING_KEYS = (
    _KeySet(Key.AutocastCPU)
    | _KeySet(Key.AutogradFunctionality)
    | _KeySet(Key.AutogradOther)
    | _KeySet(Key.AutogradNestedTensor)
    | _KeySet(Key.ADInplaceOrView)
    | _KeySet(Key.Python)
)

# A CUDA graph writes to these storages whenever it is replayed.
written_by_graphs: weakref.WeakSet[store.Record] = weakref.WeakSet()


def on_host() -> Any:
    """Keeps the work on values from the program's modes, transforms and autocast."""
    return torch._C._ForceDispatchKeyGuard(_PLAIN_KEYS, _WRAPPING_KEYS)


def known(tensor: Any) -> tuple[Any, Trust]:
    if tensor.is_cuda:
        return store.read(tensor)
    return (None if host.is_hollow(address_of(tensor)) else tensor), host.trust_in(tensor)


def known_or_guessed(tensor: Any) -> tuple[Any, Trust]:
    """A guess is kept, so that the tensor reads the same the next time. None if it is too large."""
    value, trust = known(tensor)
    if value is None and bytes_of(tensor) <= SMALL:
        value = guesses.content_for(tensor)
        if tensor.is_cuda and bytes_of(tensor) == tensor.untyped_storage().nbytes():
            with contextlib.suppress(RuntimeError):  # its elements may overlap
                store.write(tensor, value, Trust.GUESS)
    return value, trust


def write(tensor: Any, value: Any, trust: Trust) -> None:
    store.write(tensor, value, trust)
    if torch._C._cuda_isCurrentStreamCapturing() and address_of(tensor) in records:
        written_by_graphs.add(records[address_of(tensor)])


def forget(tensors: Any) -> None:
    for tensor in tensors_in(tensors):
        if torch._C._has_storage(tensor):
            store.forget(tensor)


def apply(call: Call) -> Any:
    earlier = _content_of_written(call)
    result = call.run()
    finish(call, result, earlier)
    return result


def _content_of_written(call: Call) -> dict[int, tuple[Any, Trust]]:
    """The inputs that the call writes over, which the card's kernel may do by other operators."""
    operator = call.operator
    if not operator.written or not operator.is_computed:
        return {}
    inputs = call.inputs()
    if any(map(is_blank_float, inputs)):
        return {}
    written = set(map(address_of, call.outputs(None)))
    earlier = {}
    for tensor in inputs:
        if address_of(tensor) in written:
            with on_host():
                value, trust = known(tensor)
                earlier[id(tensor)] = (None if value is None else value.clone()), trust
    return earlier


def is_blank_float(value: Any) -> bool:
    return (
        isinstance(value, torch.Tensor)
        and value.is_cuda
        and value.dtype.is_floating_point
        and address_of(value) not in records
        and value.numel() > 0
    )


def finish(call: Call, result: Any, earlier: dict[int, tuple[Any, Trust]]) -> None:
    """Gives the outputs of a call that has run their values, or takes away those that they had."""
    outputs = call.outputs(result)
    if call.operator.is_computed and outputs and _is_worth_computing(call, outputs):
        with on_host():
            try:
                if _compute(call, outputs, earlier):
                    return
            except (RuntimeError, IndexError, TypeError, ValueError):
                pass  # the host lacks the kernel, or a guess is out of its range
    forget(outputs)


def _is_worth_computing(call: Call, outputs: list[Any]) -> bool:
    if not all(each.is_cuda and each.layout == torch.strided for each in outputs):
        return False
    if any(is_float(each) and bytes_of(each) > SMALL for each in outputs):
        return False
    return not all(map(is_float, outputs)) or not any(map(is_blank_float, call.inputs()))


def _is_uniform(value: Any) -> bool:
    return bool(value.numel()) and (value.numel() == 1 or not any(value.stride()))


def _compute(call: Call, outputs: list[Any], earlier: dict[int, tuple[Any, Trust]]) -> bool:
    operator = call.operator
    inputs = {id(each): earlier.get(id(each)) or known_or_guessed(each) for each in call.inputs()}
    values = {key: value for key, (value, _) in inputs.items()}
    if any(value is None for value in values.values()):
        return False
    trust = min((trust for _, trust in inputs.values()), default=Trust.TRUE)

    # A large tensor that is the same throughout is worked out from one element.
    by_one_element = (
        (operator.is_pointwise or operator.name in ("all", "any"))
        and not operator.is_random
        and all(map(_is_uniform, values.values()))
    )
    if by_one_element:
        values = {key: v.as_strided([1] * v.dim(), [1] * v.dim()) for key, v in values.items()}
    elif not all(map(store.can_hold, outputs)):
        return False

    def blank(tensor: Any) -> Any:
        shape = [1] * tensor.dim() if by_one_element else tensor.shape
        return torch.empty(shape, dtype=tensor.dtype, device=CPU)

    def on_host_for(name: str, argument: Any) -> Any:
        if name in operator.overwritten:
            return map_tensors(blank, argument)
        if name in operator.written:
            return map_tensors(lambda tensor: values[id(tensor)].clone(), argument)
        if isinstance(argument, torch.device):
            return CPU
        return map_tensors(lambda tensor: values[id(tensor)], argument)

    named = {name: on_host_for(name, argument) for name, argument in call.named.items()}
    if operator.is_random:
        named["generator"] = guesses.generator_like(call["generator"], outputs[0].device)
    results = call.outputs(_run_on_host(call, named), named)
    if len(results) != len(outputs):
        return False
    for output, value in zip(outputs, results):
        if trust != Trust.TRUE and value.is_floating_point():
            value = value.nan_to_num(guesses.TYPICAL, float("inf"), float("-inf"))
        write(output, value, trust)
    return True


def _run_on_host(call: Call, named: dict[str, Any]) -> Any:
    if call.operator.name == "histc":  # only the card's takes integers
        named["self"] = named["self"].double()
    if call.operator.name in ("_softmax", "_log_softmax"):  # only the card's widens its input
        named.update(self=named["self"].float(), half_to_float=False)
    return call.run_with(named)
