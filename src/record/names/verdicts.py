"""Settles each storage's claims into one name, role and holder, and writes them to the trace."""

from __future__ import annotations

from itertools import takewhile
from typing import Any

from heap import Heap
from name_record import IS_PARTIAL, IS_SLIVER, IS_UNTRAINED, IS_UNUSED, THROUGH_GRAPH, write_name
from storages import TENSOR, Claim, Storage, field, has_shape, history_of

MODEL_STATE = ("parameter", "gradient", "optimizer", "buffer")
SLIVER_SHARE = 0.1


def span(tensor: object, storage: Storage) -> int:
    if not has_shape(tensor):
        return storage.size
    return int(TENSOR.numel(tensor) * TENSOR.element_size(tensor))


def covers(tensor: object, storage: Storage) -> bool:
    """Padding aside. A slice falls short, and a broadcast view goes beyond."""
    return storage.size * 0.9 <= span(tensor, storage) <= storage.size


def is_sliver(storage: Storage, heap: Heap) -> bool:
    """All the views that are left of it show only a small part. They keep their base's object."""
    bases = {id(field(tensor, "_base")) for tensor, _ in storage.claims}
    views = {
        id(tensor): span(tensor, storage)
        for tensor, claim in storage.claims
        if id(tensor) not in bases or heap.path(claim.node)
    }
    return sum(views.values()) <= storage.size * SLIVER_SHARE and not storage.is_saved()


def role_of(storage: Storage) -> str:
    """A flat buffer takes the role of the views that make up most of it."""
    for role in (*MODEL_STATE, "input"):
        parts = {
            TENSOR.storage_offset(tensor) if has_shape(tensor) else 0: span(tensor, storage)
            for tensor, claim in storage.claims
            if claim.role == role
        }
        if parts and (role == "input" or 2 * sum(parts.values()) >= storage.size):
            return role
    if any(claim.role in MODEL_STATE for _, claim in storage.claims):
        return ""
    is_computed = any(
        history_of(tensor) is not None
        or (claim.saved_by and field(tensor, "dtype").is_floating_point)
        for tensor, claim in storage.claims
    )
    return "activation" if is_computed else ""


def common_module(claims: list[Claim]) -> str:
    levels = zip(*(claim.module.split(".") for claim in claims))
    return ".".join(level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels))


def write(storage: Storage, heap: Heap) -> bool:
    """Returns whether there is room for more."""
    role = role_of(storage)
    held = [
        (tensor, claim) for tensor, claim in storage.claims if claim.name or heap.path(claim.node)
    ]
    named = [(tensor, claim) for tensor, claim in held if not claim.saved_by]
    whole = [(tensor, claim) for tensor, claim in named if covers(tensor, storage)]
    state = [claim for _, claim in storage.claims if claim.role == role and claim.name]
    # One weight's name would be wrong for a buffer that holds many.
    is_flat = any(claim.role in MODEL_STATE for _, claim in storage.claims)
    chosen = next(iter(whole or ([] if is_flat else named)), None)

    name = alias = ""
    if chosen:
        claim = chosen[1]
        path = None if claim.name else heap.path(claim.node)
        name = path.name + claim.suffix if path else claim.name
        others = (c.name for _, c in whole if c.node == claim.node and c.role == claim.role)
        alias = next((other for other in others if other and other != name), "")
    keeper = (chosen or next(iter(held), (None, Claim(-1))))[1]
    holder = heap.path(keeper.node)
    if holder and keeper.suffix:
        holder = holder.then("", keeper.suffix)

    view: Any = next(
        (t for t, _ in whole + storage.claims if has_shape(t) and covers(t, storage)), None
    )
    return write_name(
        storage.address,
        name=name,
        holder=holder,
        dtype="" if view is None else str(field(view, "dtype")).partition(".")[2],
        sizes=[] if view is None else field(view, "shape"),
        flags={
            IS_PARTIAL: name and not whole,
            THROUGH_GRAPH: holder and keeper.saved_by,
            IS_UNUSED: storage.is_unused,
            IS_SLIVER: name and not whole and is_sliver(storage, heap),
            IS_UNTRAINED: storage.is_untrained,
        },
        role=role,
        alias=alias,
        module=chosen[1].module if chosen and chosen[1].name else common_module(state),
        saved_by=next((claim.saved_by for _, claim in storage.claims if claim.saved_by), ""),
    )
