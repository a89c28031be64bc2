"""Tensors on the host. Their operators run as ever, but made-up values stay marked as such.

A hollow tensor is one whose memory was never touched, and so takes no RAM: a large weight that was
not read or initialised, or a large tensor copied from the card. It reads as zeros.
"""

from __future__ import annotations

import ctypes
import mmap
import sys
import weakref
from types import FrameType
from typing import Any, NamedTuple

import torch

from oomtrace_fit.values import uses
from oomtrace_fit.values.operators import Call, Operator
from oomtrace_fit.values.store import SMALL, Trust, address_of, bytes_of, is_float

_INITIALISERS = ("reset_parameters", "_init_weights", "init_weights")
_libc = ctypes.CDLL(None)


class _Mark(NamedTuple):
    trust: Trust
    is_hollow: bool
    watch: object


_marks: dict[int, _Mark] = {}


def trust_in(tensor: Any) -> Trust:
    mark = _marks.get(address_of(tensor))
    return mark.trust if mark else Trust.TRUE


def is_hollow(tensor: Any) -> bool:
    mark = _marks.get(address_of(tensor))
    return bool(mark and mark.is_hollow)


def _is_whole(tensor: Any) -> bool:
    return bool(bytes_of(tensor) == tensor.untyped_storage().nbytes())


def mark(tensor: Any, trust: Trust, hollow: bool = False) -> None:
    address = address_of(tensor)
    if not _is_whole(tensor):
        trust, hollow = min(trust, trust_in(tensor)), False
    if trust == Trust.TRUE:
        _marks.pop(address, None)
    else:
        watch = weakref.ref(tensor.untyped_storage(), lambda _: _marks.pop(address, None))
        _marks[address] = _Mark(trust, hollow, watch)


def hollow_out(tensor: Any) -> None:
    """Sets the tensor to zeros by giving its pages back, which also clears what they last held."""
    storage = tensor.untyped_storage()
    # A storage that cannot be resized is on loan, and may be a file's pages.
    if not (_is_whole(tensor) and storage.resizable() and not storage.is_shared()):
        tensor.zero_()
    else:
        start, end = storage.data_ptr(), storage.data_ptr() + storage.nbytes()
        first, last = start + -start % mmap.PAGESIZE, end - end % mmap.PAGESIZE
        ctypes.memset(start, 0, first - start)
        ctypes.memset(last, 0, end - last)
        _libc.madvise(ctypes.c_void_p(first), ctypes.c_size_t(last - first), mmap.MADV_DONTNEED)
    mark(tensor, Trust.GUESS, hollow=True)


def _is_initialising() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame:
        code = frame.f_code
        if code.co_name in _INITIALISERS or code.co_filename.endswith("/torch/nn/init.py"):
            return True
        frame = frame.f_back
    return False


def _is_large_float(tensor: Any) -> bool:
    return is_float(tensor) and bytes_of(tensor) > SMALL


def _stays_hollow(call: Call) -> bool:
    target, operator = call["self"], call.operator
    if operator.written != ["self"] or not operator.is_pointwise or not _is_large_float(target):
        return False
    large_inputs = [each for each in call.inputs() if bytes_of(each) > SMALL]
    return bool(large_inputs) and all(map(is_hollow, large_inputs))


def apply(operator: Operator, keys: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if operator.name in ("uniform_", "normal_") and _is_large_float(args[0]) and _is_initialising():
        hollow_out(args[0])
        return args[0]
    if not _marks:
        return operator.run(keys, args, kwargs)
    call = Call(operator, keys, args, kwargs)
    trust = min(map(trust_in, call.inputs()), default=Trust.TRUE)
    if trust != Trust.TRUE and operator.written == ["self"] and _stays_hollow(call):
        if not is_hollow(args[0]):
            hollow_out(args[0])
        return args[0]
    result = call.run()
    if trust != Trust.TRUE and operator.name == "_local_scalar_dense":
        uses.note_read(args[0], trust, result)
    if trust != Trust.TRUE or operator.written:
        for output in call.outputs(result):
            if output.layout == torch.strided:
                mark(output, trust)
    return result
