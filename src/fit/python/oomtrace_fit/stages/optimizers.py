"""Keeps track of the optimizers that are yet to take a step.

They are known by their weights, since optimizers wrap and replace one another.
"""

from __future__ import annotations

import weakref
from typing import Any

from oomtrace_fit import notes

_FEWEST_WEIGHTS = 1000
"""An optimizer with fewer, such as a temperature's, takes no memory to speak of."""

_places: dict[frozenset[int], dict[str, object]] = {}
_waiting: weakref.WeakKeyDictionary[Any, frozenset[int]] = weakref.WeakKeyDictionary()
_updated: set[int] = set()


def weights_of(optimizer: Any) -> list[Any]:
    return [weight for group in optimizer.param_groups for weight in group["params"]]


def on_made(optimizer: Any, *_: Any) -> None:
    weights = weights_of(optimizer)
    _waiting[optimizer] = identities = frozenset(map(id, weights))
    if sum(weight.numel() for weight in weights) >= _FEWEST_WEIGHTS:
        _places[identities] = notes.place()


def on_step(optimizer: Any) -> None:
    if optimizer in _waiting:  # sharding may have replaced the weights that it was made with
        _updated.update(_waiting.pop(optimizer), map(id, weights_of(optimizer)))


def idle() -> list[dict[str, object]]:
    """Where each was made. A step that is compiled, or in a backward pass, shows by its state."""
    for optimizer in [each for each in _waiting if each.state]:
        on_step(optimizer)
    return [place for weights, place in _places.items() if weights.isdisjoint(_updated)]


def are_all_idle() -> bool:
    return bool(idle()) and not _updated
