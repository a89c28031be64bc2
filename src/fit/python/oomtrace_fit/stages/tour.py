"""Takes a plain loop through its rare steps, by lending its counters their later values."""

from __future__ import annotations

import ast
import dataclasses
import math
from types import FrameType
from typing import Any, Mapping

from oomtrace_fit.stages import frames, gates, source
from oomtrace_fit.stages.course import Counter
from oomtrace_fit.stages.pace import Occasion, Pace
from oomtrace_fit.stages.progress import progress


@dataclasses.dataclass
class _Visit:
    counter: Counter
    value: int
    lines: set[int]
    """Where the counter is read to some effect."""
    goal: int
    """The line of the test that this value is for."""
    occasion: Occasion


class Tour:
    def __init__(
        self, loop: source.LoopNode, counters: list[Counter], variables: Mapping[str, Any]
    ) -> None:
        visits = [visit for each in counters for visit in _visits(loop, each, variables)]
        self._visits = sorted(visits, key=lambda visit: visit.value / max(1, visit.counter.last))
        if any(visit.lines for visit in visits):
            progress.remarks["rare"] = "the rare steps of a loop"
        self._exit_lines = {gate.test.lineno for gate in gates.gates_of(loop) if gate.is_exit}
        self._tries_left = 0
        self._has_reached_goal = False
        self._own_value: int | None = None

    @property
    def has_ended_loop(self) -> bool:
        """Asked if the loop ends during the tour: the value of a `for` cannot be given back."""
        visit = self._visits[0]
        return bool(self._exit_lines) and visit.counter.values is not None

    def begin_step(self, frame: FrameType, pace: Pace) -> bool:
        """False once the tour is over."""
        self.give_back(frame)
        if self._tries_left > 1 and not self._has_reached_goal:
            self._tries_left -= 1
            return True
        while self._visits and not self._visits[0].occasion.is_due(pace):
            del self._visits[0]
        self._tries_left, self._has_reached_goal = 0, False
        if not self._visits:
            return False
        visit = self._visits[0]
        if visit.counter.values is not None:
            frames.assign(frame, visit.counter.name, visit.value)
        else:
            # Its test may lie within one that only every few steps pass, as with accumulation.
            self._tries_left = math.ceil(1 / visit.counter.rate) + 1
        return True

    def on_line(self, frame: FrameType, line: int) -> None:
        """A value is lent just before it is read, since the step may first work it out anew."""
        if line in self._exit_lines:
            self.give_back(frame)
        elif self._tries_left and not self._has_reached_goal and line in self._visits[0].lines:
            self._lend(frame, line)

    def _lend(self, frame: FrameType, line: int) -> None:
        visit = self._visits[0]
        if self._own_value is None:
            with frames.scope(frame) as variables:
                self._own_value = frames.look_up(visit.counter.name, variables)
        frames.assign(frame, visit.counter.name, visit.value)
        self._has_reached_goal = line == visit.goal

    def give_back(self, frame: FrameType) -> None:
        if self._own_value is not None:
            frames.assign(frame, self._visits[0].counter.name, self._own_value)
            self._own_value = None


def unreadable_period(
    loop: source.LoopNode, counters: list[Counter], variables: Mapping[str, Any]
) -> str | None:
    for gate in gates.gates_of(loop):
        for name, now, last, *_ in counters:
            is_periodic = any(
                gates.lines_reading(name, each) for each in gates.remainders(gate.test)
            )
            if is_periodic and gates.openings(gate.test, variables, name, now, last) is None:
                return f"Line {gate.test.lineno} singles out later steps, and which is not known."
    return None


def _visits(loop: source.LoopNode, counter: Counter, variables: Mapping[str, Any]) -> list[_Visit]:
    name, now, last = counter[:3]
    found: list[tuple[gates.Opening, set[int]]] = []
    for gate in gates.gates_of(loop):
        lines = gates.lines_reading(name, gate.test)
        if lines and not gate.is_exit:
            openings = gates.openings(gate.test, variables, name, now, last) or ()
            found += [(opening, lines) for opening in openings]
    # What a function does with the counter is not known, but periods tend to be round.
    for call in source.working_calls(loop.body):
        passed = ast.Tuple([*call.args, *(keyword.value for keyword in call.keywords)], ast.Load())
        lines = gates.lines_reading(name, passed)
        if lines and last >= 10 and source.is_programs_own(_function(call, variables)):
            round_number = 10 ** int(math.log10(last))
            found += [(gates.Opening(round_number + offset), lines) for offset in (-1, 0)]
    every_line = {line for _, lines in found for line in lines}
    if isinstance(counter.values, range) and _sets_sizes(loop, name):
        found.append((gates.Opening(last), set()))

    visits: dict[int, _Visit] = {}
    for opening, lines in sorted(found, key=lambda pair: pair[0].times):
        value = opening.value
        if now < value <= last and (counter.values is None or value in counter.values):
            goal = max({visits[value].goal if value in visits else 0} | lines)
            visits[value] = _Visit(counter, value, every_line, goal, Occasion(opening.times))
    return list(visits.values())


def _function(call: ast.Call, variables: Mapping[str, Any]) -> Any:
    return frames.look_up(source.dotted(call.func), variables)


def _sets_sizes(loop: source.LoopNode, counter: str) -> bool:
    """Whether a step may be larger for its number alone, as in a curriculum."""
    is_range = isinstance(loop, ast.For) and isinstance(loop.target, ast.Name)
    return is_range and source.uses_to_some_effect(counter, loop.body)
