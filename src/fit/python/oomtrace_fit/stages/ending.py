"""Ends a plain loop from outside, so that the program goes on to what follows it."""

from __future__ import annotations

import ast
import math
from types import FrameType
from typing import Callable

from oomtrace_fit.stages import frames, gates, sequel, source
from oomtrace_fit.stages.course import Course, Exit
from oomtrace_fit.stages.pace import Pace


class Ending:
    """Tries each way in turn, and gives each some steps to take effect."""

    def __init__(self, node: source.LoopNode, course: Course, pace: Pace) -> None:
        self.has_jumped = False
        """Whether the step that was beginning will not run."""
        self._node, self._course, self._pace = node, course, pace
        self._ways = [
            Ending._end_passes,
            Ending._restart_empty,
            Ending._count_out,
            Ending._jump_out,
        ]
        if any(gate.ends_with_work for gate in gates.gates_of(node)):
            self._ways.insert(0, Ending._count_out)
        self._grace = 0
        self._exits: list[Exit] = []
        self._undo: Callable[[FrameType], None] | None = None

    def begin_step(self, frame: FrameType) -> bool:
        """False once every way has failed."""
        self.tidy(frame)
        self.has_jumped = False
        self._grace -= 1
        while self._grace < 0 and self._ways:
            if self._ways.pop(0)(self, frame):
                return True
        return self._grace >= 0

    def on_line(self, frame: FrameType, line: int) -> None:
        for counter, value, gate in self._exits:
            if line in gates.lines_reading(counter.name, gate.test):
                frames.assign(frame, counter.name, value)

    def tidy(self, frame: FrameType) -> None:
        if self._undo:
            self._undo(frame)
            self._undo = None

    def _end_passes(self, frame: FrameType) -> bool:
        """Only those that the `for` runs over: code that calls `next` may not expect an end."""
        length = self._course.length
        drivers = [each for each in self._pace.feeds if each.ends and length in (None, each.length)]
        if not drivers or not self._course.has_items:
            return False
        for feed in drivers:
            feed.end_pass()
        self._grace = max(feed.lag for feed in drivers) + 2
        return True

    def _restart_empty(self, frame: FrameType) -> bool:
        """A `for`'s iterator is out of reach, but the statement can be run again, over nothing."""
        name = isinstance(self._node, ast.For) and source.first_name(self._node.iter)
        by_way_of = sequel.plain_line_beside(frame.f_code, self._node)
        if not name or not frames.jump(frame, by_way_of, self._node.lineno):
            return False
        if self._course.range:
            frames.assign(frame, self._course.target, self._course.range[-1])
        self._undo, self.has_jumped = frames.empty_for_now(frame, name), True
        return True

    def _count_out(self, frame: FrameType) -> bool:
        with frames.scope(frame) as variables:
            exits = self._course.exits(variables)
            self._exits = sorted(exits, key=lambda each: each.gate.ends_with_work)[-1:]
        if self._exits:
            self._grace = math.ceil(2 / self._exits[0].counter.rate)
        return bool(self._exits)

    def _jump_out(self, frame: FrameType) -> bool:
        line = sequel.line_after(frame.f_code, self._node)
        by_way_of = sequel.plain_line_beside(frame.f_code, self._node)
        self.has_jumped = bool(line and by_way_of and frames.jump(frame, by_way_of, line))
        return self.has_jumped
