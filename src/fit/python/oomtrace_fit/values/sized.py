"""Operators whose output's size depends on values.

The card's kernels for some would take that size from memory that nothing has written, so those run
on the host alone.
"""

from __future__ import annotations

from typing import Any

import torch

from oomtrace_fit.values import compute, doubts, store
from oomtrace_fit.values.operators import Call, calls_in_progress, tensors_in
from oomtrace_fit.values.store import CPU, Trust, bytes_of

_WORST = "Made-up values decide how many elements {} gives, so the most that it can was taken."
_EVEN = "A choice, as of experts or tokens, decides how many elements {} gives; it was made evenly."
_UNBOUNDED = "Made-up values set the size of what {} gives, and the real one may be far larger."


def _to_card(value: Any, trust: Trust, device: Any) -> Any:
    tensor = torch.empty(value.shape, dtype=value.dtype, device=device)
    compute.write(tensor, value, trust)
    return tensor


def _bytes_for_each_selected(mask: Any) -> int:
    """An index, and a part of `x` if it is the kernel of `x[mask]` that asks."""
    selected = 0
    for outer, args in calls_in_progress():
        if outer.name in ("index", "masked_select"):
            selected = bytes_of(args[0]) // max(mask.numel(), 1)
    return int(8 * mask.dim() + selected)


def nonzero(call: Call) -> Any:
    mask = call["self"]
    with compute.on_host():
        value, trust = compute.known(mask)
        if trust == Trust.GUESS:
            count = mask.numel()
            if mask.dtype == torch.bool:  # what is worked out from it later must agree
                store.write(mask, torch.ones((), dtype=torch.bool, device=CPU), Trust.GUESS)
            value = torch.ones((), dtype=torch.bool, device=CPU).expand(mask.shape)
            at_stake = count * _bytes_for_each_selected(mask)
            doubts.write(_WORST.format("a mask"), at_stake=at_stake)
        else:
            count = int(value.count_nonzero())
            if trust == Trust.CHOICE:
                at_stake = (mask.numel() - count) * _bytes_for_each_selected(mask)
                doubts.write(_EVEN.format("a mask"), at_stake=at_stake)
        result = call["out"]
        if result is None:  # the card's kernel lays it out by columns
            result = torch.empty(mask.dim(), count, dtype=torch.int64, device=mask.device).t()
        else:
            result.resize_(count, mask.dim())
        found = value.nonzero() if store.can_hold(result) else None
        if found is None:
            store.forget(result)
        else:
            compute.write(result, found, max(trust, Trust.CHOICE))  # the worst case is settled
        return result


def unique(call: Call) -> Any:
    tensor, dim = call["self"], call["dim"]
    with compute.on_host():
        value, trust = compute.known(tensor)
        # The card's kernel works on a sorted copy, and on indices if the inverse is wanted.
        work = 0 if "consecutive" in call.operator.name else bytes_of(tensor)
        work += 16 * tensor.numel() if call["return_inverse"] or dim is not None else 0
        _scratch = torch.empty(work + bytes_of(tensor), dtype=torch.uint8, device=tensor.device)
        if trust == Trust.GUESS:
            doubts.write(_WORST.format("unique"), at_stake=bytes_of(tensor))
            return _all_different(call)
        if trust == Trust.CHOICE:
            doubts.write(_EVEN.format("unique"), at_stake=bytes_of(tensor))
        results = call.run_with({**call.named, "self": value})
        return tuple(_to_card(each, trust, tensor.device) for each in tensors_in(results))


def _all_different(call: Call) -> Any:
    tensor, dim = call["self"], call["dim"]
    count = tensor.numel() if dim is None else tensor.shape[dim]
    inverse = (tensor.shape if dim is None else count) if call["return_inverse"] else 0
    results = (
        tensor.new_empty(count if dim is None else tensor.shape),
        tensor.new_empty(inverse, dtype=torch.int64),
        tensor.new_empty(count if call["return_counts"] else 0, dtype=torch.int64),
    )
    compute.write(results[2], torch.ones((), device=CPU), Trust.GUESS)
    return results[: len(call.operator.function._schema.returns)]


def nms(call: Call) -> Any:
    boxes, scores = call["dets"], call["scores"]
    count = boxes.shape[0]
    with compute.on_host():
        # The card's kernel has a bit for each pair of boxes.
        _pairs = boxes.new_empty(count * -(-count // 64), dtype=torch.int64)
        (box_values, box_trust), (score_values, score_trust) = map(compute.known, (boxes, scores))
        if min(box_trust, score_trust) == Trust.TRUE:
            named = {**call.named, "dets": box_values.float(), "scores": score_values.float()}
            return _to_card(call.run_with(named), Trust.TRUE, boxes.device)
        doubts.write(_WORST.format("nms"), at_stake=8 * count)
        return _to_card(torch.arange(count, device=CPU), Trust.GUESS, boxes.device)


def coalesce(call: Call) -> Any:
    sparse = call["self"]
    indices, values, device = sparse._indices(), sparse._values(), sparse.device
    with compute.on_host():
        (places, trust), (amounts, amounts_trust) = map(compute.known, (indices, values))
        # The card's kernel makes room for every entry, and then uses the first so many.
        new_indices, new_values = torch.empty_like(indices), torch.empty_like(values)
        _order = torch.empty(3, indices.shape[1], dtype=torch.int64, device=device)
        count = indices.shape[1]
        if places is not None:
            is_known = amounts is not None
            shape = sparse.shape if is_known else sparse.shape[: len(places)]
            amounts = amounts if is_known else torch.zeros(count, device=CPU)
            merged = _sparse(places, amounts, shape).coalesce()
            count = merged._nnz()
            new_indices = new_indices.view(-1)[: len(places) * count].view(len(places), count)
            compute.write(new_indices, merged._indices(), trust)
            if is_known:
                compute.write(new_values[:count], merged._values(), min(trust, amounts_trust))
        return _sparse(new_indices, new_values[:count], sparse.shape)._coalesced_(True)


def _sparse(indices: Any, values: Any, shape: Any) -> Any:
    return torch.sparse_coo_tensor(
        indices, values, shape, device=values.device, check_invariants=False
    )


def sized_by_its_kernel(call: Call) -> Any:
    """The card's kernel finds the size with other operators, which have values."""
    result = compute.apply(call)
    with compute.on_host():
        _, trust = compute.known(call.args[0])
    is_given = call["output_size"] is not None or call["minlength"] == result.numel()
    if trust != Trust.TRUE and not is_given:
        text = _UNBOUNDED if trust == Trust.GUESS else _EVEN
        grave = trust == Trust.GUESS
        doubts.write(text.format(call.operator.name), grave, bytes_of(result))
    return result
