"""What is known of each storage on the card: its content, and how far that can be trusted.

A storage with no record has no content, whatever bytes its memory holds.
"""

from __future__ import annotations

import ctypes
import enum
import itertools
import weakref
from typing import Any

import torch

# Floats and bytes have content up to this size, and a guess is made up to this size.
SMALL = 1 << 20
# Larger masks and indices have it up to this much for each type, so that weights packed into int32
# cannot crowd out the others.
_LARGE = 256 << 20
_large_bytes = {torch.bool: 0, torch.int32: 0, torch.int64: 0}
# Floats over this size are mostly weights, of which there are many. Those last used keep theirs.
_FEW_FLOATS = 32 << 10
_MOST_RECENT = 64
_recent_floats: dict[int, weakref.ref[Record]] = {}
_evictions = itertools.count()
_libc = ctypes.CDLL(None)

CPU = torch.device("cpu")
address_of = torch._C._storage_address


class Trust(enum.IntEnum):
    """A result is trusted as little as the least trusted of its inputs."""

    GUESS = 0
    CHOICE = 1  # picked evenly among alternatives, as a token or an expert is
    TRUE = 2


class Record:
    def __init__(self, storage: Any) -> None:
        address = storage._cdata
        self._watch = weakref.ref(storage, lambda _: records.pop(address, None))
        self.extent = storage.data_ptr(), storage.nbytes()
        self.trust = Trust.GUESS
        self.content: Any = None  # a storage on the host
        self.uniform: tuple[Any, Any] | None = None  # in place of content: a type and one value
        # Where parts differ, this has the trust in each element, and `trust` a lower bound.
        self.trusts: Any = None

    def distrust(self) -> None:
        self.trust, self.trusts = Trust.GUESS, None


records: dict[int, Record] = {}


def is_float(tensor: Any) -> bool:
    dtype = tensor.dtype
    return bool(dtype.is_floating_point or dtype.is_complex)


def bytes_of(tensor: Any) -> int:
    return int(tensor.numel() * tensor.element_size())


def can_hold(tensor: Any) -> bool:
    size = tensor.untyped_storage().nbytes()
    if size <= SMALL:
        return True
    record = _record_of(tensor)
    if record and record.content is not None:
        return not is_float(tensor)
    return bool(_large_bytes.get(tensor.dtype, _LARGE) + size <= _LARGE)


def _record_of(tensor: Any) -> Record | None:
    record = records.get(address_of(tensor))
    if record:
        storage = tensor.untyped_storage()
        if record.extent != (storage.data_ptr(), storage.nbytes()):  # it was resized
            forget(tensor)
            return None
    return record


def _trusts_in(record: Record, tensor: Any) -> Any:
    """The part of `record.trusts` for this tensor, unless its elements have another size."""
    if record.trusts is None or len(record.trusts) * tensor.element_size() != record.extent[1]:
        return None
    return record.trusts.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def _view(content: Any, tensor: Any) -> Any:
    view = torch.empty(0, dtype=tensor.dtype, device=CPU)
    return view.set_(content, tensor.storage_offset(), tensor.shape, tensor.stride())


def _is_whole(tensor: Any) -> bool:
    return bytes_of(tensor) == tensor.untyped_storage().nbytes() and 0 not in (
        stride for stride, size in zip(tensor.stride(), tensor.shape) if size > 1
    )


def _count_large(dtype: Any, size: int) -> None:
    _large_bytes[dtype] += size


def lies_on_card(tensor: Any) -> bool:
    """Whether content for it lies in the card's own memory, where collectives carry it."""
    return bool(tensor.untyped_storage().nbytes() <= (_FEW_FLOATS if is_float(tensor) else SMALL))


def _keep_as_recent(address: int, record: Record) -> None:
    _recent_floats.pop(address, None)
    _recent_floats[address] = weakref.ref(record)
    if len(_recent_floats) > _MOST_RECENT:
        oldest, *_ = _recent_floats
        was_kept = _recent_floats.pop(oldest, lambda: None)()
        if was_kept and records.get(oldest) is was_kept:
            records.pop(oldest, None)
        # glibc seldom reuses the hole that an aligned block leaves, and keeps its pages.
        if next(_evictions) % 16 == 0:
            _libc.malloc_trim(0)


def _new_content(record: Record, tensor: Any) -> Any:
    pointer, size = record.extent
    if lies_on_card(tensor):
        return torch._C._construct_storage_from_data_pointer(pointer, CPU, size)
    content = torch.UntypedStorage(size, device=CPU)
    if is_float(tensor):
        _keep_as_recent(address_of(tensor), record)
    else:
        _count_large(tensor.dtype, size)
        weakref.finalize(content, _count_large, tensor.dtype, -size)
    return content


def _new_record(tensor: Any) -> Record:
    record = records[address_of(tensor)] = Record(tensor.untyped_storage())
    return record


def read(tensor: Any) -> tuple[Any, Trust]:
    """The tensor's value on the host, which must not be changed, or None."""
    if not tensor.numel():
        return torch.empty(tensor.shape, dtype=tensor.dtype, device=CPU), Trust.TRUE
    record = _record_of(tensor)
    if record and record.content is not None:
        if address_of(tensor) in _recent_floats and not lies_on_card(tensor):
            _keep_as_recent(address_of(tensor), record)
        trusts = _trusts_in(record, tensor)
        trust = record.trust if trusts is None else Trust(int(trusts.min()))
        return _view(record.content, tensor), trust
    if record and record.uniform and record.uniform[0] == tensor.dtype:
        value = torch.full((), record.uniform[1], dtype=tensor.dtype, device=CPU)
        return value.expand(tensor.shape), record.trust
    return None, Trust.GUESS


def write(tensor: Any, value: Any, trust: Trust) -> None:
    if not tensor.numel():
        return
    is_whole = _is_whole(tensor)
    if is_whole and value.numel() == 1 and not lies_on_card(tensor):
        uniform = _new_record(tensor)
        uniform.uniform, uniform.trust = (tensor.dtype, value.to(tensor.dtype).item()), trust
        return
    if not can_hold(tensor):
        forget(tensor)
        return
    record = _record_of(tensor) or _new_record(tensor)
    if record.content is None:
        record.content = _new_content(record, tensor)
        if not is_whole:
            dtype, rest = record.uniform or (tensor.dtype, 0)
            torch.empty(0, dtype=dtype, device=CPU).set_(record.content).fill_(rest)
        record.uniform = None
    _view(record.content, tensor).copy_(value)
    _set_trust(record, tensor, trust, is_whole)


def _set_trust(record: Record, tensor: Any, trust: Trust, is_whole: bool) -> None:
    if is_whole:
        record.trust, record.trusts = trust, None
    elif trust != record.trust or record.trusts is not None:
        if _trusts_in(record, tensor) is None:
            count = -(-record.extent[1] // tensor.element_size())
            record.trusts = torch.full((count,), int(record.trust), dtype=torch.uint8, device=CPU)
        shape = tensor.shape, tensor.stride(), tensor.storage_offset()
        record.trusts.as_strided(*shape).fill_(int(trust))
        record.trust = min(trust, record.trust)


def adopt(tensor: Any, trust: Trust) -> None:
    """Takes the bytes that the simulator itself put into the tensor as its content."""
    if not tensor.numel():
        return
    record = _record_of(tensor) or _new_record(tensor)
    record.content = _new_content(record, tensor)
    _set_trust(record, tensor, trust, _is_whole(tensor))


def distrust(address: int) -> None:
    record = records.get(address)
    if record:
        record.distrust()


def forget(tensor: Any) -> None:
    records.pop(address_of(tensor), None)
