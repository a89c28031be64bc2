"""The operators that `compute.apply` does not suit, and the rule for each."""

from __future__ import annotations

import math
import re
from typing import Any, Callable

import torch

from oomtrace_fit.values import compute, foreign, guesses, host, sized, store, uses
from oomtrace_fit.values.operators import Call, Operator
from oomtrace_fit.values.store import CPU, SMALL, Trust, address_of, bytes_of, is_float, records

Rule = Callable[[Call], Any]

LEFT_ALONE_NAMESPACES = ("symm_mem", "prims", "inductor")

# Scores below this were put there to rule an alternative out.
_RULED_OUT = -1e4
_MOST_PROBABILITIES = 1 << 14
_SCALAR_ON_CARD = re.compile(r"aten::(pow|isin|searchsorted|bucketize)\.Scalar")


def _read_scalar(call: Call) -> Any:
    call.run()  # it fails where the real one would, as during a graph's capture
    tensor = call["self"]
    with compute.on_host():
        value, trust = compute.known_or_guessed(tensor)
        number = value.item()
    if trust != Trust.TRUE:
        uses.note_read(tensor, trust, number)
    return number


def _is_too_large(tensor: Any) -> bool:
    return is_float(tensor) and bytes_of(tensor) > SMALL


def _overwrite(call: Call) -> Any:
    if not _is_too_large(call["self"]):
        return compute.apply(call)
    result = call.run()
    store.forget(result)
    return result


def _copy(call: Call) -> Any:
    target, source = call["self"], call["src"]
    is_number = not isinstance(source, torch.Tensor)
    if not is_number and foreign.is_part_of_a_message(target, source):
        return call.run()
    if target.is_cuda or is_number:
        if _is_too_large(target) or (is_float(target) and compute.is_blank_float(source)):
            call.run()
            store.forget(target)
            return target
        return compute.apply(call)
    call.run()
    if target.device != CPU:
        return target
    with compute.on_host():
        value, trust = compute.known_or_guessed(source)
        if value is not None:
            target.copy_(value)
            host.mark(target, trust)
        elif bytes_of(target) > SMALL:
            host.hollow_out(target)
        else:
            host.mark(target.zero_(), trust)
    if trust != Trust.TRUE:
        uses.note_read(source, trust)
    return target


def _equal(call: Call) -> Any:
    call.run()
    with compute.on_host():
        (one, one_trust), (other, other_trust) = map(compute.known, call.args)
        if one is not None and other is not None:
            answer = torch.equal(one, other)
        else:
            answer = call.args[0].is_set_to(call.args[1])
    if min(one_trust, other_trust) != Trust.TRUE:
        uses.note_read(torch.empty(0, dtype=torch.bool), min(one_trust, other_trust), answer)
    return answer


def _health_check(call: Call) -> Any:
    """Made-up floats are taken to be finite. `isinf` and `isfinite` are made of comparisons."""
    tensor, other, name = call["self"], call["other"], call.operator.name
    is_infinity = isinstance(other, float) and math.isinf(other)
    is_check = other is None or other is tensor or is_infinity
    if not (is_check and isinstance(tensor, torch.Tensor) and tensor.is_cuda and is_float(tensor)):
        return compute.apply(call)
    with compute.on_host():
        if compute.known(tensor)[1] == Trust.TRUE:
            return compute.apply(call)
        result = call.run()
        answer = other is tensor if name == "eq" else name == "ne" and is_infinity
        compute.write(result, torch.tensor(answer, device=CPU), Trust.TRUE)
    return result


def _unscale(call: Call) -> Any:
    """GradScaler finds no infinity, so `found_inf` keeps its value and the optimizer steps."""
    with compute.on_host():
        value, trust = compute.known_or_guessed(call["found_inf"])
        value = value.clone()
    call.run()
    compute.forget(call["self"])
    with compute.on_host():
        compute.write(call["found_inf"], value, trust)


def _probabilities(call: Call) -> Any:
    """A few probabilities sum to one, as NumPy's `choice` insists."""
    if call["self"].numel() <= _MOST_PROBABILITIES:
        with compute.on_host():
            compute.known_or_guessed(call["self"])
    return compute.apply(call)


def _choose(call: Call) -> Any:
    """argmax, topk and their like pick evenly among made-up scores, however many there are."""
    scores, name = call["self"], call.operator.name
    if not is_float(scores) or not scores.dim() or not scores.numel():
        return compute.apply(call)
    with compute.on_host():
        value, trust = compute.known(scores)
        follows_scores = trust == Trust.TRUE or (
            value is not None and (name == "multinomial" or bool((value < _RULED_OUT).any()))
        )
    result = compute.apply(call) if follows_scores else call.run()
    *best, indices = call.outputs(result)
    if trust == Trust.TRUE or is_float(indices):
        return result
    with compute.on_host():
        picked = compute.known(indices)[0] if follows_scores else None
        if picked is not None:
            compute.write(indices, picked, Trust.CHOICE)
            return result
        compute.forget([best, indices])
        if store.can_hold(indices):
            _deal(call, value, best, indices)
    return result


def _deal(call: Call, value: Any, best: list[Any], indices: Any) -> None:
    scores = call["self"]
    dim = -1 if call.operator.name == "multinomial" else call["dim"]
    if dim is None:
        compute.write(indices, guesses.dealt(1, 1, scores.numel())[0, 0], Trust.CHOICE)
        return
    rows = list(scores.shape)
    alternatives = rows.pop(dim)
    picks = indices.numel() // math.prod(rows)
    if not picks:
        return
    picked = guesses.dealt(math.prod(rows), picks, alternatives).view(*rows, picks).movedim(-1, dim)
    compute.write(indices, picked.reshape(indices.shape), Trust.CHOICE)
    if best and value is not None:
        compute.write(best[0], value.gather(dim, picked).reshape(indices.shape), Trust.GUESS)
    elif best and bytes_of(best[0]) <= SMALL:
        ordered = guesses.content_for(best[0]).view(picked.shape)
        ordered = ordered.sort(dim, descending=bool(call["largest"])).values
        compute.write(best[0], ordered.view(indices.shape), Trust.GUESS)


def _sort(call: Call) -> Any:
    """Made-up floats are taken to be in order already, so the indices are a permutation."""
    scores = call["self"]
    if not is_float(scores) or address_of(scores) in records or not scores.dim():
        return compute.apply(call)
    result = call.run()
    compute.forget(result)
    indices = result[1]
    with compute.on_host():
        if store.can_hold(indices):
            shape = [1] * scores.dim()
            shape[call["dim"]] = -1
            order = torch.arange(scores.shape[call["dim"]], device=CPU).view(shape)
            compute.write(indices, order, Trust.CHOICE)
    return result


def _with_scalar_on_card(call: Call) -> Any:
    """These kernels put their scalar on the card in a form that cannot pass through Python."""
    name = call.operator.name
    scalar = "element" if name == "isin" else "self"
    other = call.inputs()[0]
    dtype = torch.result_type(other, call[scalar])
    tensor = torch.full((), call[scalar], dtype=dtype, device=other.device)
    args = [tensor if each == scalar else call[each] for each in call.operator.names]
    return getattr(torch.ops.aten, name)(*args[: len(call.args)], **call.kwargs)


def _mode(call: Call) -> Any:
    """The card's kernel checks what it has found, and it finds nothing."""
    tensor, dim = call["self"], call["dim"]
    shaped = tensor.narrow(dim, 0, 1) if tensor.dim() else tensor
    shape = shaped.shape if call["keepdim"] else shaped.squeeze(dim).shape
    result = tensor.new_empty(shape), tensor.new_empty(shape, dtype=torch.int64)
    compute.finish(call, result, {})
    return result


_RULES: dict[str, Rule] = {
    "_local_scalar_dense": _read_scalar,
    "copy_": _copy,
    "equal": _equal,
    **dict.fromkeys(("isnan", "isposinf", "isneginf", "eq", "ne"), _health_check),
    "_amp_foreach_non_finite_check_and_unscale_": _unscale,
    **dict.fromkeys(("_softmax", "_log_softmax"), _probabilities),
    **dict.fromkeys(("argmax", "argmin", "topk", "multinomial"), _choose),
    "sort": _sort,
    "mode": _mode,
    "nonzero": sized.nonzero,
    **dict.fromkeys(("_unique", "_unique2", "unique_dim"), sized.unique),
    **dict.fromkeys(("unique_consecutive", "unique_dim_consecutive"), sized.unique),
    **dict.fromkeys(("bincount", "repeat_interleave"), sized.sized_by_its_kernel),
}


def rule_for(operator: Operator) -> Rule | None:
    if operator.full_name == "torchvision::nms":
        return sized.nms
    if operator.namespace == "c10d":
        return foreign.collective
    if operator.namespace != "aten":
        return None
    if _SCALAR_ON_CARD.match(operator.full_name):
        return _with_scalar_on_card
    if operator.name in ("max", "min") and "dim" in operator.names:
        return _choose
    if "self" in operator.overwritten:  # what it held is no reason to skip it
        return _RULES.get(operator.name, _overwrite)
    return _RULES.get(operator.name)
