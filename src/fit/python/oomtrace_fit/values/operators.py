"""What an operator's schema says of its arguments, and how to run the operator's real kernel."""

from __future__ import annotations

import functools
import re
import sys
from types import FrameType
from typing import Any, Callable, Iterator

import torch

Key = torch._C.DispatchKey
_NUMBERS = {
    **dict.fromkeys((bool, torch.SymBool), torch.bool),
    **dict.fromkeys((int, torch.SymInt), torch.int64),
    **dict.fromkeys((float, torch.SymFloat), torch.float64),
    complex: torch.complex128,
}
_has_kernel = functools.lru_cache(maxsize=None)(torch._C._dispatch_has_kernel_for_dispatch_key)

# These take too long on the host, and what comes out of a model's layers is no fact anyway.
_HEAVY = re.compile(
    r"mm$|mm_|mv$|conv(?!ert)|attention|cudnn|rnn|lstm|gru|_norm$|_norm_|backward|linalg_(?!vec)"
    r"|fft|^_fused|dropout"
)
_OVERWRITES_SELF = re.compile(
    r"(copy|fill|zero|uniform|normal|random|bernoulli|exponential|geometric|cauchy|log_normal)_$"
)


def tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from tensors_in(item)


def map_tensors(change: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return change(value)
    if isinstance(value, (list, tuple)):
        return [map_tensors(change, item) for item in value]
    return value


class Operator:
    def __init__(self, full_name: str) -> None:
        self.full_name = full_name
        self.namespace, _, rest = full_name.partition("::")
        self.name, _, overload = rest.partition(".")
        packet = getattr(getattr(torch.ops, self.namespace), self.name)
        self.function = getattr(packet, overload or "default")
        self._redispatch = torch._C._dispatch_find_schema_or_throw(
            f"{self.namespace}::{self.name}", overload
        ).redispatch_boxed
        arguments = self.function._schema.arguments
        self.names = [argument.name for argument in arguments]
        self.defaults = {argument.name: argument.default_value for argument in arguments}
        self._tensor_positions = [
            position
            for position, argument in enumerate(arguments)
            if str(argument.type) in ("Tensor", "Optional[Tensor]") and not argument.kwarg_only
        ]
        written = [each for each in arguments if each.alias_info and each.alias_info.is_write]
        self.written = [argument.name for argument in written]
        # The earlier content of these has no part in the result.
        self.overwritten = {argument.name for argument in written if argument.kwarg_only}
        if _OVERWRITES_SELF.match(self.name):
            self.overwritten.add("self")
        if self.name in ("_cummax_helper", "_cummin_helper"):
            self.overwritten.update(self.written)
        tags = self.function.tags
        self.is_pointwise = torch.Tag.pointwise in tags or self.name in ("copy_", "fill_", "zero_")
        self.takes_numbers = torch._C._should_allow_numbers_as_tensors(self.name)
        self.is_random = "generator" in self.names
        self.is_computed = self.namespace == "aten" and not _HEAVY.search(self.name)

    def run(self, keys: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        for position in self._tensor_positions:
            if position < len(args) and type(args[position]) in _NUMBERS:
                return self._run_with_numbers(keys, args, kwargs)
        return self._redispatch(keys, *args, **kwargs)

    def _run_with_numbers(self, keys: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The 1 of `x + 1` is a tensor in C++. Here it is a number, which few take back."""
        key = keys.highestPriorityTypeId()
        if self.takes_numbers and _has_kernel(self.full_name, key):
            return self.function._op_dk(key, *args, **kwargs)
        return self._redispatch(keys, *self.numbers_as_tensors(args), **kwargs)

    def numbers_as_tensors(self, args: tuple[Any, ...]) -> list[Any]:
        operands = [position for position in self._tensor_positions if position < len(args)]
        tensors = [args[each] for each in operands if isinstance(args[each], torch.Tensor)]
        changed = list(args)
        for position in operands:
            number = args[position]
            if type(number) in _NUMBERS:
                tensor = torch.scalar_tensor(number, dtype=_NUMBERS[type(number)], device="cpu")
                if tensors and self.name != "copy_":  # a number must not widen the result
                    tensor = tensor.to(torch.result_type(tensors[-1], number))
                changed[position] = tensor
        return changed


def calls_in_progress() -> Iterator[tuple[Operator, Any]]:
    """The operators whose kernels this thread is inside, innermost first, with their arguments."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_code is Operator.run.__code__:
            yield frame.f_locals["self"], frame.f_locals["args"]
        frame = frame.f_back


class Call:
    """One call of an operator, with its arguments by name."""

    def __init__(
        self, operator: Operator, keys: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        self.operator, self.keys, self.args, self.kwargs = operator, keys, args, kwargs
        self.named = {**dict(zip(operator.names, args)), **kwargs}

    def __getitem__(self, name: str) -> Any:
        return self.named.get(name, self.operator.defaults.get(name))

    def run(self) -> Any:
        return self.operator.run(self.keys, self.args, self.kwargs)

    def run_with(self, named: dict[str, Any]) -> Any:
        """Calls the operator afresh with other arguments, such as tensors on the host."""
        args = tuple(named[name] for name in self.operator.names[: len(self.args)])
        kwargs = {name: named[name] for name in self.operator.names[len(args) :] if name in named}
        if not self.operator.takes_numbers:
            args = tuple(self.operator.numbers_as_tensors(args))
        return self.operator.function(*args, **kwargs)

    def inputs(self) -> list[Any]:
        skipped = self.operator.overwritten
        return list(tensors_in([each for name, each in self.named.items() if name not in skipped]))

    def outputs(self, result: Any, named: dict[str, Any] | None = None) -> list[Any]:
        """An operator that writes to its arguments returns those, or nothing."""
        if not self.operator.written:
            return list(tensors_in(result))
        named = named or self.named
        outputs = list(tensors_in([named.get(name) for name in self.operator.written]))
        return outputs + [new for new in tensors_in(result) if all(new is not o for o in outputs)]
