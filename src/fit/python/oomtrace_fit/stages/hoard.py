"""Looks after what a loop gathers or reads on the host, which skipping steps could hide."""

from __future__ import annotations

import ast
import itertools
import sys
from operator import length_hint
from typing import Any, Iterator, Mapping

import torch

from oomtrace_fit.stages import expressions, frames, samples, source

_MOST_ITEMS = 20_000_000
_FEWEST_SAMPLES = 32
_SHORTEST_TEXT = 256
"""A shorter string may well be a file's name, whose length says nothing of a tensor's."""


def containers(names: set[str], variables: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name in sorted(names):
        value = frames.look_up(name, variables)
        is_on_host = hasattr(type(value), "shape") and not getattr(value, "is_cuda", False)
        if isinstance(value, (list, tuple, dict)) or is_on_host:
            yield name, value
        if isinstance(value, dict):
            entries = itertools.islice(value.items(), _FEWEST_SAMPLES)
            yield from ((f"{name}[{key!r}]", each) for key, each in entries if type(each) is list)


class Hoard:
    def __init__(self, loop: source.LoopNode) -> None:
        self._names = source.names_in([loop])
        targets = source.names_in([getattr(loop, "target", ast.Pass())])
        entries = [node for node in source.walk(loop.body) if isinstance(node, ast.Subscript)]
        keys = [(source.dotted(node.value), source.names_in([node.slice])) for node in entries]
        self._indexed = {name for name, key in keys if name and key}
        self._walked = {name for name, key in keys if name and key & targets}
        self._walked |= source.names_in([getattr(loop, "iter", ast.Pass())])
        self._lengths: dict[str, int] = {}
        self._gains: dict[str, tuple[slice, float]] = {}
        self._uneven: dict[str, bool] = {}

    def take_stock(self, variables: Mapping[str, Any]) -> None:
        for name, value in containers(self._names, variables):
            self._lengths[name] = expressions.length_of(value) or 0

    def _growing(self, variables: Mapping[str, Any]) -> Iterator[tuple[str, Any, int]]:
        for name, value in containers(self._names, variables):
            gain = (expressions.length_of(value) or 0) - self._lengths.get(name, _MOST_ITEMS)
            if gain > 0:
                yield name, value, gain

    def growth(self, variables: Mapping[str, Any], has_end: bool) -> str | None:
        """A sentence about a container that grows, and that `fill` cannot make up for."""
        for name, value, _ in self._growing(variables):
            can_fill = type(value) is list and has_end
            if name in self._indexed or not (can_fill or _has_only_numbers(value)):
                return f"`{name}` still grows, and the program may go on to use all of it."
        return None

    def variety(self, variables: Mapping[str, Any], has_loader: bool) -> str | None:
        """A sentence about a list that the loop draws on, and whose items are not all alike."""
        for name in () if has_loader else sorted(self._walked | self._indexed):
            if name not in self._uneven:
                items = frames.look_up(name, variables)
                is_data = (expressions.length_of(items) or 0) >= _FEWEST_SAMPLES
                self._uneven[name] = (is_data or name in self._walked) and _is_uneven(items)
            if self._uneven[name]:
                return f"The items of `{name}` differ, and larger ones may be to come."
        return None

    def note_gains(self, variables: Mapping[str, Any], steps: int) -> None:
        """Called after `steps` usual steps since `take_stock`, before any rare or last one."""
        for name, value, gain in self._growing(variables):
            self._gains[name] = (slice(len(value) - gain, len(value)), gain / steps)

    def fill(self, variables: Mapping[str, Any], skipped: int) -> None:
        """Repeats a list's new items as often as the skipped steps would have added some."""
        found = containers(self._names, variables)
        lists = {id(each): (each, self._gains[name]) for name, each in found if name in self._gains}
        for items, (new, rate) in lists.values():
            if type(items) is list:
                count = min(round(rate * skipped), _MOST_ITEMS)
                items.extend(itertools.islice(itertools.cycle(items[new]), max(0, count)))


def _has_only_numbers(items: Any) -> bool:
    """As a log of losses has, which no program makes a large tensor of."""
    if not isinstance(items, (list, dict)):
        return False
    newest = next(reversed(items.values() if isinstance(items, dict) else items))
    return max(samples.sizes_of(newest).values(), default=0) <= 1


def _column_lengths(table: Any) -> list[list[int]] | None:
    """The length of each entry, for a table of pandas or of Hugging Face."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(table, (pandas.DataFrame, pandas.Series)):
        columns = (column for _, column in pandas.DataFrame(table).items())
        return [list(map(length_hint, each)) for each in columns if each.dtype.kind == "O"]
    lengths = samples.arrow_lengths(table)
    return None if lengths is None else list(lengths.values())


def _is_uneven(items: Any) -> bool:
    """Numbers may be sizes, and a model's layers are each their own."""
    if isinstance(items, (torch.nn.ModuleList, torch.nn.Sequential)):
        return True
    columns = _column_lengths(items)
    if columns is not None:
        return any(len(set(lengths)) > 1 and max(lengths) >= _SHORTEST_TEXT for lengths in columns)
    if not isinstance(items, (list, tuple)) or not items:
        return False
    if all(isinstance(item, (int, float, torch.nn.Module)) for item in items):
        return len(set(items)) > 1
    if all(isinstance(item, str) and len(item) < _SHORTEST_TEXT for item in items):
        return False
    first = samples.sizes_of(items[0])
    return any(samples.sizes_of(item) != first for item in items)
