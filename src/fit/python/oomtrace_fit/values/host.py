"""Tensors on the host. Their operators run as ever, but made-up values stay marked as such.

A hollow tensor is a large one whose memory was never touched, and so takes no RAM: a weight that
was not read or initialised, or a tensor from the card. It reads as zeros.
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
from oomtrace_fit.values.operators import Call, Operator, map_tensors
from oomtrace_fit.values.store import CPU, SMALL, Trust, address_of, bytes_of, is_float

_FILLS = ("uniform_", "normal_", "fill_", "zero_")
_INITIALISERS = ("reset_parameters", "_init_weights", "init_weights")
_JOINS = ("cat", "_stack")
_CHECKPOINTS = (".safetensors", ".bin", ".pt", ".pth", ".ckpt")
_SMALLEST_CHECKPOINT = 64 << 20
_libc = ctypes.CDLL(None)


class _Mark(NamedTuple):
    trust: Trust
    is_hollow: bool
    watch: object


_marks: dict[int, _Mark] = {}


def trust_in(tensor: Any) -> Trust:
    mark = _marks.get(address_of(tensor))
    return mark.trust if mark else Trust.TRUE


def is_hollow(address: int) -> bool:
    mark = _marks.get(address)
    return bool(mark and mark.is_hollow)


def _is_whole(tensor: Any) -> bool:
    return bool(bytes_of(tensor) == tensor.untyped_storage().nbytes())


def mark(tensor: Any, trust: Trust, hollow: bool = False) -> None:
    address = address_of(tensor)
    if trust == Trust.TRUE and address not in _marks:
        return
    if not _is_whole(tensor):
        trust, hollow = min(trust, trust_in(tensor)), is_hollow(address)
    if trust == Trust.TRUE:
        _marks.pop(address, None)
    else:
        watch = weakref.ref(tensor.untyped_storage(), lambda _: _marks.pop(address, None))
        _marks[address] = _Mark(trust, hollow, watch)


def hollow_out(tensor: Any) -> Any:
    """Sets a large tensor to zeros by giving its pages back, with whatever they last held."""
    storage = tensor.untyped_storage()
    if is_hollow(address_of(tensor)):
        return tensor
    # A storage that cannot be resized is on loan, and may be a file's pages.
    is_private = storage.resizable() and not storage.is_shared()
    if is_private and (tensor.is_contiguous() or _is_whole(tensor)):
        start, end = tensor.data_ptr(), tensor.data_ptr() + bytes_of(tensor)
        first, last = start + -start % mmap.PAGESIZE, end - end % mmap.PAGESIZE
        ctypes.memset(start, 0, first - start)
        ctypes.memset(last, 0, end - last)
        _libc.madvise(ctypes.c_void_p(first), ctypes.c_size_t(last - first), mmap.MADV_DONTNEED)
    else:
        tensor.copy_(torch.zeros((), device=CPU))
    mark(tensor, Trust.GUESS, hollow=True)
    return tensor


def _is_initialising() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame:
        code = frame.f_code
        if code.co_name in _INITIALISERS or code.co_filename.endswith("/torch/nn/init.py"):
            return True
        frame = frame.f_back
    return False


def _is_mapped_weight(tensor: Any) -> bool:
    """Whether the tensor is a part of a large checkpoint that is mapped, and so not yet read."""
    if not is_float(tensor) or tensor.untyped_storage().resizable():
        return False
    pointer = tensor.data_ptr()
    with open("/proc/self/maps", errors="replace") as mappings:
        for mapping in mappings:
            # The hub's cache names a file by its hash.
            if mapping.rstrip().endswith(_CHECKPOINTS) or "/blobs/" in mapping:
                start, end = (int(bound, 16) for bound in mapping.split()[0].split("-"))
                if start <= pointer < end:
                    return end - start >= _SMALLEST_CHECKPOINT
    return False


def _is_large(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and bytes_of(value) > SMALL


def _is_left_unread(tensor: Any) -> bool:
    return is_hollow(address_of(tensor)) or _is_mapped_weight(tensor)


def _hollow_result(call: Call) -> Any:
    """The result of copying, joining or mapping large tensors that are all left unread, or None."""
    operator = call.operator
    large = list(filter(_is_large, call.inputs()))
    if not large or not all(map(_is_left_unread, large)):
        return None
    if operator.written:
        is_in_place = operator.written == ["self"] and _is_large(call["self"])
        return hollow_out(call["self"]) if is_in_place else None
    if operator.name in _JOINS:
        shaped = call.run_with({**call.named, "tensors": [t.to("meta") for t in call["tensors"]]})
        return hollow_out(torch.empty(shaped.shape, dtype=shaped.dtype, device=CPU))

    def one_element(tensor: Any) -> Any:
        return torch.ones([1] * tensor.dim(), dtype=tensor.dtype, device=CPU)

    sample = call.run_with({name: map_tensors(one_element, v) for name, v in call.named.items()})
    if not isinstance(sample, torch.Tensor):
        return None
    shape = torch.broadcast_tensors(*call.inputs())[0].shape
    result = torch.empty(shape, dtype=sample.dtype, device=CPU)
    return hollow_out(result) if _is_large(result) else None


def apply(operator: Operator, keys: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    name = operator.name
    if name in _FILLS and _is_large(args[0]) and is_float(args[0]) and _is_initialising():
        return hollow_out(args[0])
    may_read_weights = name in _JOINS or (name == "copy_" and _is_large(args[0]))
    if not _marks and not may_read_weights:
        return operator.run(keys, args, kwargs)
    call = Call(operator, keys, args, kwargs)
    trust = min(map(trust_in, call.inputs()), default=Trust.TRUE)
    if may_read_weights or (trust == Trust.GUESS and operator.is_pointwise):
        hollow = _hollow_result(call)
        if hollow is not None:
            return hollow
    result = call.run()
    if trust != Trust.TRUE and name == "_local_scalar_dense":
        uses.note_read(args[0], trust, result)
    if trust != Trust.TRUE or operator.written:
        for output in call.outputs(result):
            if output.layout == torch.strided and output.device == CPU:
                mark(output, trust)
    return result
