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
from types import CodeType, FrameType
from typing import Iterator

from oomtrace_fit.stages import frames, gates, hooks, optimizers, pace, sequel, source, uncounted
from oomtrace_fit.stages.course import Course
from oomtrace_fit.stages.ending import Ending
from oomtrace_fit.stages.hoard import Hoard
from oomtrace_fit.stages.progress import progress
from oomtrace_fit.stages.tour import Tour, unreadable_period

_UNKNOWN_RUNS = 1000
_LONGEST_ACCUMULATION = 1024
_PATIENCE_WITH_UNSEEN_DATA = 3
_FEWEST_UNSEEN_ITEMS = 20
_SHORTEST_INNER_LOOP = 16
CHANCE_SECONDS = 30.0
"""How long a branch that is taken at random is waited for."""

work: collections.Counter[str] = collections.Counter()
"""Counts of "calls with gradients" and "optimizer steps", which `pytorch` keeps."""

_active: list[Loop] = []
_frameworks: list[None] = []
_lines_run: dict[CodeType, set[int]] = collections.defaultdict(set)


class Loop:
    """One run of a loop, from the first work that it did on the card: watched, toured, ended."""

    def __init__(self, frame: FrameType, node: source.LoopNode) -> None:
        self.frame_id, self.code, self.node = id(frame), frame.f_code, node
        self._place = {"file": self.code.co_filename, "line": node.lineno}
        self._outer = list(_active)
        self._began: float = self._outer[0]._began if self._outer else time.monotonic()
        self._pace = pace.Pace(f"{self.code.co_filename}:{node.lineno}")
        with frames.scope(frame) as variables:
            self._course: Course = Course(node, self._pace, variables)
        self._hoard = Hoard(node)
        self._work = self._work_at_first = work.copy()
        self._is_at_head = False
        self._is_watching = True
        self._awaits_training = False
        self._tour: Tour | None = None
        self._ending: Ending | None = None
        self._toured_within: set[ast.AST] = set()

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
        for phase in (self._tour, self._ending):
            if phase:
                phase.on_line(frame, line)
        if self._ending and self._ending.has_jumped and not self.contains(frame.f_lineno):
            _close(self, frame)  # Python does not report the line that was jumped to

    def _begin_step(self, frame: FrameType) -> None:
        self._pace.step(self._ends_a_whole_step())
        if self._is_watching:
            self._watch(frame)
        if self._tour and not self._tour.begin_step(frame, self._pace):
            self._end_tour(frame)
        if self._ending and not self._ending.begin_step(frame):
            self._ending = None
            self._settle(frame)

    def _end_tour(self, frame: FrameType) -> None:
        self._tour = None
        if optimizers.are_all_idle():
            with frames.scope(frame) as variables:
                self._awaits_training = uncounted.can_train(self.node, variables)
            if self._awaits_training:
                self._is_watching = True
                return
        if self._outer:
            self._outer[-1]._toured_within.add(self.node)
        if self._is_worth_ending():
            self._ending = Ending(self.node, self._course, self._pace)
            self._note_cut()

    def _ends_a_whole_step(self) -> bool:
        """While gradients accumulate, only the iterations after an optimizer's step compare."""
        before, self._work = self._work, work.copy()
        if work["optimizer steps"] != before["optimizer steps"]:
            return True
        has_stepped = work["optimizer steps"] != self._work_at_first["optimizer steps"]
        is_training = work["calls with gradients"] != self._work_at_first["calls with gradients"]
        return not has_stepped and not (is_training and self._pace.steps < _LONGEST_ACCUMULATION)

    def _watch(self, frame: FrameType) -> None:
        steps = self._pace.steps
        if steps & (steps - 1) == 0:
            with frames.scope(frame) as variables:
                self._course.take_stock(variables)
                if steps == 1:
                    self._hoard.take_stock(variables)
        is_unseen = not self._pace.feeds and self._course.total is not None
        was_toured = bool(self._outer) and self.node in self._outer[-1]._toured_within
        patience = 0 if was_toured else _PATIENCE_WITH_UNSEEN_DATA if is_unseen else 1
        outlook = pace.Outlook(
            self._course.steps_left,
            self._runs(),
            patience,
            lambda: self._objection(frame),
            self._began,
        )
        if self._pace.may_skip(outlook):
            with frames.scope(frame) as variables:
                self._hoard.note_gains(variables, steps - 1)
                is_repeat = was_toured and not self._differs_by_run()
                counters = [] if is_repeat else self._course.counters(variables, outlook.runs)
                self._is_watching, self._tour = False, Tour(self.node, counters, variables)

    def _runs(self) -> int:
        counts = (loop._course.steps_left for loop in self._outer)
        return math.prod(_UNKNOWN_RUNS if count is None else max(1, count) for count in counts)

    def _differs_by_run(self) -> bool:
        """As within a sweep of configurations, or with a test of the epoch among its own."""
        outer = self._outer[-1]._course
        tests = (gate.test for gate in gates.gates_of(self.node))
        return outer.has_items or outer.target in source.names_in(tests)

    def _objection(self, frame: FrameType) -> str | None:
        if self._awaits_training and optimizers.are_all_idle():
            return "Training has not begun."
        line = uncounted.branch_left_to_chance(self.node, _lines_run[self.code])
        if line and time.monotonic() - self._began < CHANCE_SECONDS:
            return f"Line {line} runs by chance, and has not yet."
        if not self._pace.feeds:
            is_early = time.monotonic() - self._began < pace.SOON_SECONDS / 2
            if is_early or (self._course.has_items and self._pace.steps < _FEWEST_UNSEEN_ITEMS):
                return pace.TOO_FEW
        with frames.scope(frame) as variables:
            return (
                self._hoard.growth(variables, has_end=self._course.total is not None)
                or self._hoard.variety(variables, has_loader=bool(self._pace.feeds))
                or unreadable_period(self.node, self._course.counters(variables, 1), variables)
                or sequel.evaluation_out_of_reach(self.node, variables)
                or uncounted.drawn_size(self.node, variables)
            )

    def _is_worth_ending(self) -> bool:
        total, left = self._course.total, self._course.steps_left
        if total is None or left is None:
            return True
        return left > 1 and (not self._outer or total >= _SHORTEST_INNER_LOOP)

    def _note_cut(self) -> None:
        progress.remarks[str(self._place)] = f"a shortened loop (line {self.node.lineno})"
        if work["optimizer steps"] != self._work_at_first["optimizer steps"]:
            progress.has_skipped_training = True
        line = uncounted.branch_left_to_chance(self.node, _lines_run[self.code])
        if line:
            text = "This runs by chance, and did not before its loop was cut short."
            progress.doubt(text, False, file=self.code.co_filename, line=line)
        if not self._pace.feeds and not self._pace.has_epochs:
            text = "The later steps of this loop were taken to have the shapes of its first."
            progress.doubt(text, False, **self._place)
        self._pace.cut()  # last, or `has_epochs` would take this cut for an inner loop's

    def _settle(self, frame: FrameType) -> None:
        del progress.remarks[str(self._place)]
        place = next(iter(progress.unrun_loaders.values()), None)
        if place is not None:
            reason: str | None = f"A DataLoader made at line {place.get('line')} has not run yet."
        else:
            reason = sequel.work_after(frame, self.node)
        progress.hold(self, reason)
        progress.settle(reason is None)

    def close(self, frame: FrameType | None) -> None:
        """Without a frame if an exception has left the loop."""
        self._pace.close()
        progress.hold(self, None)
        progress.settle(False)
        if frame and self._tour:
            self._tour.give_back(frame)
            if self._tour.has_ended_loop:
                self._note_cut()
        if frame and self._ending:
            self._ending.tidy(frame)
            steps = self._pace.steps + (not self._ending.has_jumped)
            if self._course.total:
                with frames.scope(frame) as variables:
                    self._hoard.fill(variables, self._course.total - steps)


def _close(loop: Loop, frame: FrameType | None) -> None:
    _active.remove(loop)
    _lines.stop(loop.code)
    loop.close(frame)


@hooks.contained
def _on_line(frame: FrameType, line: int) -> None:
    _lines_run[frame.f_code].add(line)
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
