"""Follows the program's own `for` and `while` loops around its work on the card.

A long loop that is steady is toured through its rare steps and then ended, so that the program
goes on to what follows. Only if it cannot be ended, and nothing follows, is the process settled.
"""

from __future__ import annotations

import ast
import collections
import contextlib
import inspect
import math
import sys
import threading
import time
from types import FrameType
from typing import Any, Callable, Iterator, Mapping

from oomtrace_fit.stages import expressions, frames, gates, hooks, pace, sequel, source
from oomtrace_fit.stages.hoard import Hoard
from oomtrace_fit.stages.progress import progress
from oomtrace_fit.stages.tour import Counter, Tour

_UNKNOWN_STEPS = 1_000_000
_UNKNOWN_RUNS = 1000
_LONGEST_ACCUMULATION = 1024
_PATIENCE_WITH_UNSEEN_DATA = 3
_FEWEST_STEPS_OF_UNSEEN_ITEMS = 20
_SHORTEST_INNER_LOOP = 16
_WRAPPERS = ("enumerate", "zip", "iter", "tqdm", "track")

work: collections.Counter[str] = collections.Counter()
"""Counts of "calls with gradients" and "optimizer steps", which `pytorch` keeps."""

_active: list[Loop] = []
_toured: set[ast.AST] = set()
_frameworks: list[None] = []


def _unwrapped(node: ast.expr) -> ast.expr:
    """What a `for` runs over, seen through `enumerate`, progress bars and the like."""
    while isinstance(node, ast.Call) and source.callee(node) in _WRAPPERS and node.args:
        node = node.args[0]
    return node


def _iterated(node: ast.expr, variables: Mapping[str, Any]) -> Any:
    value = expressions.thing(node, variables)
    if value is None:
        return expressions.value_of(node, variables)
    is_bar = type(value).__module__.startswith("tqdm")
    return value.iterable if is_bar and value.iterable is not None else value


class Loop:
    """One run of a loop, from the first work that it did on the card."""

    def __init__(self, frame: FrameType, node: source.LoopNode) -> None:
        self.frame_id, self.code, self.node = id(frame), frame.f_code, node
        self._place = {"file": self.code.co_filename, "line": node.lineno}
        self._outer = list(_active)
        self._began: float = self._outer[0]._began if self._outer else time.monotonic()
        self._pace = pace.Pace(f"{self.code.co_filename}:{node.lineno}")
        self._is_at_head = False
        self._work = self._work_at_first = work.copy()
        self._tour: Tour | None = None
        self._is_toured = False
        self._ways = [
            Loop._end_passes,
            Loop._restart_empty,
            Loop._count_to_end,
            Loop._jump_out,
            Loop._settle,
        ]
        self._undo: Callable[[FrameType], None] | None = None
        self._grace: int | None = None
        self._steps_when_cut = 0
        self._hoard: Hoard | None = None
        self._first_values: dict[str, int] = {}
        self._total: int | None = None
        self._range: range | None = None
        self._target = ""
        self._makes_its_loader = False
        if isinstance(node, ast.For):
            with frames.scope(frame) as variables:
                self._read_header(node, variables)

    def _read_header(self, node: ast.For, variables: Mapping[str, Any]) -> None:
        items = _unwrapped(node.iter)
        iterated = _iterated(items, variables)
        self._total = expressions.length_of(iterated)
        calls = [source.callee(call) for call in source.working_calls([node.iter])]
        self._makes_its_loader = (
            isinstance(items, ast.Call) and source.callee(items) == "DataLoader"
        )
        if isinstance(iterated, range) and isinstance(node.target, ast.Name):
            self._target = node.target.id
            now: Any = variables.get(self._target)
            is_in_range = type(now) is int and now in iterated
            self._range = iterated[iterated.index(now) :] if is_in_range else iterated
            self._total = len(self._range)
        elif isinstance(node.target, ast.Tuple) and isinstance(node.iter, ast.Call):
            self._target = (source.dotted(node.target.elts[0]) or "") * ("enumerate" in calls)

    @property
    def _steps_left(self) -> int | None:
        """Counting the one that is beginning."""
        return None if self._total is None else max(0, self._total - self._pace.steps)

    @property
    def _runs(self) -> int:
        return math.prod(
            _UNKNOWN_RUNS if loop._steps_left is None else max(1, loop._steps_left)
            for loop in self._outer
        )

    def contains(self, line: int) -> bool:
        return self.node.lineno <= line <= (self.node.body[-1].end_lineno or 0)

    def on_line(self, frame: FrameType, line: int) -> None:
        is_in_body = line >= self.node.body[0].lineno
        if is_in_body and (self._is_at_head or line == self.node.lineno):
            for loop in self._outer:
                if loop._tour and loop.frame_id == self.frame_id:
                    loop._tour.give_back(frame)
            self._begin_step(frame)
        self._is_at_head = not is_in_body
        if self._tour:
            self._tour.on_line(frame, line)

    def _begin_step(self, frame: FrameType) -> None:
        self._restore(frame)
        self._pace.step(self._ends_a_whole_step())
        if self._makes_its_loader and self._pace.steps == 1 and self._pace.feeds:
            self._total = self._pace.feeds[0].length
        is_watching = not self._tour and not self._is_toured
        if is_watching and self._pace.steps & (self._pace.steps - 1) == 0:
            with frames.scope(frame) as variables:
                self._take_stock(variables)
        if is_watching and self._pace.may_skip(self._outlook(frame)):
            with frames.scope(frame) as variables:
                counters = [] if self.node in _toured else self._counters(variables)
                self._tour = Tour(self.node, counters, variables)
        if self._tour and not self._tour.begin_step(frame, self._pace):
            _toured.add(self.node)
            self._tour, self._is_toured = None, True
        if self._is_toured:
            self._leave(frame)

    def _restore(self, frame: FrameType) -> None:
        if self._undo:
            self._undo(frame)
            self._undo = None

    def _ends_a_whole_step(self) -> bool:
        """While gradients accumulate, only the iterations after an optimizer's step compare."""
        before, self._work = self._work, work.copy()
        if work["optimizer steps"] != before["optimizer steps"]:
            return True
        has_stepped = work["optimizer steps"] != self._work_at_first["optimizer steps"]
        is_training = work["calls with gradients"] != self._work_at_first["calls with gradients"]
        return not has_stepped and not (is_training and self._pace.steps < _LONGEST_ACCUMULATION)

    def _take_stock(self, variables: Mapping[str, Any]) -> None:
        if not self._hoard:
            self._hoard, self._first_values = Hoard(self.node, variables), self._values(variables)
        for counter, value in self._exits(variables):
            end = self._pace.steps + math.ceil((value - counter.now) / counter.rate)
            self._total = min(end, end if self._total is None else self._total)

    def _values(self, variables: Mapping[str, Any]) -> dict[str, int]:
        inner = [node.target for node in source.walk(self.node.body) if isinstance(node, ast.For)]
        names = sorted(source.names_in([self.node]) - source.names_in(inner))
        values = {name: frames.look_up(name, variables) for name in names}
        return {name: value for name, value in values.items() if type(value) is int}

    def _rising(self, variables: Mapping[str, Any]) -> Iterator[Counter]:
        left = _UNKNOWN_STEPS if self._steps_left is None else self._steps_left
        for name, now in self._values(variables).items():
            rate = (now - self._first_values.get(name, now)) / max(1, self._pace.steps - 1)
            if rate <= 0:
                continue
            if name == self._target:
                values = self._range or range(now, now + left)
                if values:
                    yield Counter(name, now, values[-1], rate, values)
            else:
                steps = left + (self._pace.steps + left) * (self._runs - 1)
                yield Counter(name, now, now + math.ceil(rate * steps), rate, None)

    def _exits(self, variables: Mapping[str, Any]) -> Iterator[tuple[Counter, int]]:
        """The values at which a counter ends the loop."""
        tests = [gate.test for gate in gates.gates_of(self.node) if gate.is_exit]
        for counter in self._rising(variables) if tests else ():
            for test in tests:
                for opening in gates.openings(test, variables, counter.name, counter.now, 2**62):
                    yield counter, opening.value

    def _counters(self, variables: Mapping[str, Any]) -> list[Counter]:
        counters = {counter.name: counter for counter in self._rising(variables)}
        for counter, value in self._exits(variables):
            last = min(value, counters[counter.name].last)
            counters[counter.name] = counter._replace(last=last)
        return list(counters.values())

    def _outlook(self, frame: FrameType) -> pace.Outlook:
        is_unseen = not self._pace.feeds and self._total is not None
        patience = _PATIENCE_WITH_UNSEEN_DATA if is_unseen else 1
        return pace.Outlook(
            self._steps_left,
            self._runs,
            patience=0 if self.node in _toured else patience,
            objection=lambda: self._objection(frame),
        )

    def _objection(self, frame: FrameType) -> str | None:
        if not self._pace.feeds and not self._pace.has_epochs:
            is_early = time.monotonic() - self._began < pace.SOON_SECONDS / 2
            has_items = isinstance(self.node, ast.For) and not self._range
            if is_early or (has_items and self._pace.steps < _FEWEST_STEPS_OF_UNSEEN_ITEMS):
                return pace.TOO_FEW
        with frames.scope(frame) as variables:
            held = self._hoard and self._hoard.objection(
                variables, has_loader=bool(self._pace.feeds), has_end=self._total is not None
            )
            return held or sequel.evaluation_out_of_reach(self.node, variables)

    def _leave(self, frame: FrameType) -> None:
        """Tries each way to end the loop in turn, giving each some steps to take effect."""
        left = self._steps_left
        if self._grace is None:
            is_short = (
                self._outer and self._total is not None and self._total < _SHORTEST_INNER_LOOP
            )
            if is_short or (left is not None and left < 2):
                return
            self._grace = 0
            self._note_cut()
            if any(gate.ends_with_work for gate in gates.gates_of(self.node)):
                self._ways.insert(0, Loop._count_to_end)
        if self._grace > 0:
            self._grace -= 1
            return
        while self._ways and not self._ways.pop(0)(self, frame):
            pass

    def _end_passes(self, frame: FrameType) -> bool:
        if not self._pace.feeds or self._range or not isinstance(self.node, ast.For):
            return False
        for feed in self._pace.feeds:
            feed.end_pass()
        self._grace = max(feed.lag for feed in self._pace.feeds) + 1
        return True

    def _restart_empty(self, frame: FrameType) -> bool:
        """A `for`'s iterator is out of reach, but the statement can be run again, over nothing."""
        name = isinstance(self.node, ast.For) and source.first_name(self.node.iter)
        by_way_of = sequel.plain_line_beside(self.code, self.node)
        if not name or not frames.jump(frame, by_way_of, self.node.lineno):
            return False
        if self._range:
            frames.assign(frame, self._target, self._range[-1])
        self._undo = frames.empty_for_now(frame, name)
        return True

    def _jump_out(self, frame: FrameType) -> bool:
        line = sequel.line_after(self.code, self.node)
        by_way_of = sequel.plain_line_beside(self.code, self.node)
        if not line or not by_way_of or not frames.jump(frame, by_way_of, line):
            return False
        _close(self, frame, self._pace.steps)
        return True

    def _count_to_end(self, frame: FrameType) -> bool:
        with frames.scope(frame) as variables:
            exits = list(self._exits(variables))
        for counter, value in exits:
            is_set_anew = counter.values is not None
            frames.assign(frame, counter.name, value if is_set_anew else value - 1)
            self._grace = math.ceil(2 / counter.rate)
        return bool(exits)

    def _settle(self, frame: FrameType) -> bool:
        self._steps_when_cut = 0
        progress.remarks.pop(f"cut {self._place}")
        place = next(iter(progress.unrun_loaders.values()), None)
        if place is not None:
            reason: str | None = f"A DataLoader made at line {place.get('line')} has not run yet."
        else:
            reason = sequel.work_after(frame, self.node)
        progress.hold(self, reason)
        progress.settle(reason is None)
        return True

    def _note_cut(self) -> None:
        self._steps_when_cut = self._pace.steps
        self._pace.cut()
        progress.remarks[f"cut {self._place}"] = (
            f"the end of the loop at line {self.node.lineno}, with steady steps skipped"
        )
        if work["optimizer steps"] != self._work_at_first["optimizer steps"]:
            progress.has_skipped_training = True
        if not self._pace.feeds and not self._pace.has_epochs:
            text = "The later steps of this loop were taken to have the shapes of its first."
            progress.doubt(text, False, **self._place)

    def close(self, frame: FrameType | None, steps_run: int) -> None:
        self._pace.close()
        progress.hold(self, None)
        progress.settle(False)
        if not frame:
            return
        steps_run -= bool(self._undo)
        self._restore(frame)
        if self._tour:
            self._tour.give_back(frame)
            if self._tour.has_ended_loop:
                self._note_cut()
        if self._steps_when_cut and self._hoard and self._total and steps_run > 1:
            with frames.scope(frame) as variables:
                self._hoard.fill(variables, steps_run - 1, self._total - steps_run)


def _close(loop: Loop, frame: FrameType | None, steps_run: int = 0) -> None:
    _active.remove(loop)
    _lines.stop(loop.code)
    loop.close(frame, steps_run or loop._pace.steps + 1)


@hooks.contained
def _on_line(frame: FrameType, line: int) -> None:
    for loop in [each for each in reversed(_active) if each.frame_id == id(frame)]:
        if loop.code is not frame.f_code:
            _close(loop, None)
        elif loop.contains(line):
            loop.on_line(frame, line)
        else:
            _close(loop, frame)


_lines = frames.Lines(_on_line)


@contextlib.contextmanager
def left_to_a_framework() -> Iterator[None]:
    _frameworks.append(None)
    try:
        yield
    finally:
        _frameworks.pop()


def find_loops() -> None:
    """Called as the program works on the card, to follow each of its loops around that work."""
    if _frameworks or threading.current_thread() is not threading.main_thread():
        return
    found = []
    for frame in reversed(list(sequel.programs_frames(sys._getframe(1)))):
        if frame.f_code.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE):
            continue
        path = source.path_to(frame.f_code, frame.f_code.co_filename, frame.f_lineno) or []
        for node, _ in path:
            if isinstance(node, (ast.For, ast.While)) and frame.f_lineno >= node.lineno:
                found.append((frame, node))
    running = {(id(frame), node) for frame, node in found}
    for loop in _active[::-1]:
        if (loop.frame_id, loop.node) not in running:  # an exception has left it
            _close(loop, None)
    followed = {(loop.frame_id, loop.node) for loop in _active}
    for frame, node in found:
        if (id(frame), node) not in followed and frame.f_lineno <= (node.body[-1].end_lineno or 0):
            _active.append(Loop(frame, node))
            _lines.follow(frame)
