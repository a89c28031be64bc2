"""Works out how far a plain loop will go, and which of its variables count its steps."""

from __future__ import annotations

import ast
import math
from typing import Any, Iterator, Mapping, NamedTuple

from oomtrace_fit.stages import expressions, frames, gates, source
from oomtrace_fit.stages.pace import Pace

_UNKNOWN_STEPS = 1_000_000
_WRAPPERS = ("enumerate", "zip", "iter", "tqdm", "track")


class Counter(NamedTuple):
    name: str
    now: int
    last: int
    rate: float
    """How much it rises in a step."""
    values: range | None
    """All that it takes, if the `for` itself sets it and they are known."""


class Exit(NamedTuple):
    """A value at which a counter ends the loop."""

    counter: Counter
    value: int
    gate: gates.Gate


def _unwrapped(node: ast.expr) -> ast.expr:
    """What a `for` runs over, seen through `enumerate`, progress bars and the like."""
    if isinstance(node, ast.NamedExpr):
        return _unwrapped(node.value)
    if isinstance(node, ast.Call) and source.callee(node) in _WRAPPERS and node.args:
        return _unwrapped(node.args[0])
    return node


def _iterated(node: ast.expr, variables: Mapping[str, Any]) -> Any:
    value = expressions.thing(node, variables)
    if value is None:
        return expressions.value_of(node, variables)
    is_bar = type(value).__module__.startswith("tqdm")
    return value.iterable if is_bar and value.iterable is not None else value


class Course:
    def __init__(self, node: source.LoopNode, pace: Pace, variables: Mapping[str, Any]) -> None:
        self.length: int | None = None
        """That of what a `for` runs over."""
        self.total: int | None = None
        """The steps that it will take, which a `break` may make fewer."""
        self.range: range | None = None
        self.target = ""
        """The variable in which a `for` counts."""
        self.has_items = False
        """Whether it runs over things, each of which may differ, and not just over numbers."""
        self._node, self._pace = node, pace
        self._makes_its_loader = False
        self._first_values: dict[str, int] = {}
        if isinstance(node, ast.For):
            self._read_header(node, variables)

    def _read_header(self, node: ast.For, variables: Mapping[str, Any]) -> None:
        items = _unwrapped(node.iter)
        iterated = _iterated(items, variables)
        maker = source.callee(items) if isinstance(items, ast.Call) else ""
        self.total = self.length = expressions.length_of(iterated)
        self.has_items = not isinstance(iterated, range) and maker not in ("range", "count")
        self._makes_its_loader = maker == "DataLoader"
        if isinstance(iterated, range) and isinstance(node.target, ast.Name):
            self.target = node.target.id
            now: Any = variables.get(self.target)
            is_in_range = type(now) is int and now in iterated
            self.range = iterated[iterated.index(now) :] if is_in_range else iterated
            self.total = len(self.range)
        elif isinstance(node.target, ast.Tuple) and "enumerate" in source.names_in([node.iter]):
            self.target = source.dotted(node.target.elts[0]) or ""

    @property
    def steps_left(self) -> int | None:
        """Counting the one that is beginning."""
        return None if self.total is None else max(0, self.total - self._pace.steps)

    def take_stock(self, variables: Mapping[str, Any]) -> None:
        if self._pace.steps == 1:
            self._first_values = self._values(variables)
            if self._makes_its_loader and self._pace.feeds:
                self.total = self._pace.feeds[0].length
        for counter, value, _ in self.exits(variables):
            end = self._pace.steps + math.ceil((value - counter.now) / counter.rate)
            self.total = end if self.total is None else min(end, self.total)

    def exits(self, variables: Mapping[str, Any]) -> Iterator[Exit]:
        ends = [gate for gate in gates.gates_of(self._node) if gate.is_exit]
        for counter in self._rising(variables, 1) if ends else ():
            for gate in ends:
                found = gates.openings(gate.test, variables, counter.name, counter.now, 2**62)
                yield from (Exit(counter, opening.value, gate) for opening in found or ())

    def counters(self, variables: Mapping[str, Any], runs: int) -> list[Counter]:
        counters = {counter.name: counter for counter in self._rising(variables, runs)}
        for counter, value, _ in self.exits(variables):
            last = min(value, counters[counter.name].last)
            counters[counter.name] = counter._replace(last=last)
        return list(counters.values())

    def _values(self, variables: Mapping[str, Any]) -> dict[str, int]:
        inner = [node.target for node in source.walk(self._node.body) if isinstance(node, ast.For)]
        names = sorted(source.names_in([self._node]) - source.names_in(inner))
        values = {name: frames.look_up(name, variables) for name in names}
        return {name: value for name, value in values.items() if type(value) is int}

    def _rising(self, variables: Mapping[str, Any], runs: int) -> Iterator[Counter]:
        left = _UNKNOWN_STEPS if self.steps_left is None else self.steps_left
        for name, now in self._values(variables).items():
            rate = (now - self._first_values.get(name, now)) / max(1, self._pace.steps - 1)
            if rate > 0 and name != self.target:
                steps = left + (self._pace.steps + left) * (runs - 1)
                yield Counter(name, now, now + math.ceil(rate * steps), rate, None)
            elif rate > 0 and left:
                values = self.range or range(now, now + left)
                yield Counter(name, now, values[-1], rate, values)
