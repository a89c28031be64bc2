"""Collects what is known of each storage. Many tensors may be views of one."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import torch
from mishaps import Mishaps
from objects import Reader, is_a, of_class

Item = TypeVar("Item")

TENSOR = torch._C._TensorBase
FIELDS = vars(TENSOR)
# data_ptr would make a copy-on-write storage copy itself. Releases without this have none.
CONST_ADDRESS = getattr(torch._C, "_data_address", None)


def field(tensor: object, name: str) -> Any:
    return FIELDS[name].__get__(tensor)


def changed_base(tensor: object) -> object:
    """Asking a view of such a base for `grad_fn` or `is_leaf` rebuilds its node, or throws."""
    base = field(tensor, "_base")
    is_changed = base is not None and field(base, "requires_grad") and field(tensor, "_version")
    return base if is_changed else None


def history_of(tensor: object) -> object:
    base = changed_base(tensor)
    try:
        return field(tensor if base is None else base, "grad_fn")
    except RuntimeError:  # a custom function's view, changed since
        return None


def is_leaf(tensor: object) -> bool:
    try:
        return changed_base(tensor) is None and bool(field(tensor, "is_leaf"))
    except RuntimeError:
        return False


def gradient_of(tensor: object) -> object:
    has_one = is_leaf(tensor) or field(tensor, "retains_grad")  # or PyTorch would warn
    return field(tensor, "grad") if has_one else None


def has_shape(tensor: object) -> bool:
    """A nested tensor has none, and a class with its own dispatch may answer in Python."""
    dispatches = type(tensor) is not torch.Tensor and any(
        base is not torch.Tensor and "__torch_dispatch__" in of_class(base, "__dict__")
        for base in of_class(type(tensor), "__mro__")
    )
    return not dispatches and not field(tensor, "is_nested")


class Claim:
    """One tensor's account of its storage.

    With a `name`, it is a model's or an optimizer's, and `suffix` leads from the node's holder to
    it. Without, its name is the node's own and then `suffix`.
    """

    __slots__ = ("module", "name", "node", "role", "saved_by", "suffix")

    def __init__(
        self,
        node: int,
        role: str = "",
        name: str = "",
        module: str = "",
        suffix: str = "",
        saved_by: str = "",
    ) -> None:
        self.node, self.role, self.name, self.module = node, role, name, module
        self.suffix, self.saved_by = suffix, saved_by


class Storage:
    __slots__ = ("address", "claims", "device", "is_untrained", "is_unused", "size")

    def __init__(self, address: int, size: int, device: Any) -> None:
        self.address, self.size, self.device = address, size, device
        # The tensors are kept until their names are written, so their addresses are not reused.
        self.claims: list[tuple[Any, Claim]] = []
        self.is_unused = self.is_untrained = False

    def is_saved(self) -> bool:
        return any(claim.saved_by for _, claim in self.claims)


class Storages:
    def __init__(self, deadline: float, mishaps: Mishaps) -> None:
        self.by_address: dict[int, Storage] = {}
        self.reader = Reader()
        self.deadline, self.mishaps = deadline, mishaps

    def check_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise TimeoutError

    def in_time(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            self.check_time()
            yield item

    def add(self, value: object, claim: Claim) -> None:
        self.check_time()
        for tensor, address in self.with_memory(value):
            if address not in self.by_address:
                storage = TENSOR.untyped_storage(tensor)
                self.by_address[address] = Storage(address, storage.nbytes(), storage.device)
            self.by_address[address].claims.append((tensor, claim))

    def with_memory(self, value: object, depth: int = 3) -> Iterator[tuple[object, int]]:
        """The tensor and its storage's address, or those inside a wrapper such as DTensor."""
        if not is_a(value, TENSOR):
            return
        try:
            address = (
                CONST_ADDRESS(value) if CONST_ADDRESS else TENSOR.untyped_storage(value).data_ptr()
            )
        except RuntimeError:  # it has no storage, or forbids a look at it
            address = 0
        if address:
            yield value, address
        elif depth and type(value) is not torch.Tensor and type(value) is not torch.nn.Parameter:
            for inner in self.reader.attributes(value).values():
                yield from self.with_memory(inner, depth - 1)
