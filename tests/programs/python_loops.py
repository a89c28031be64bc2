"""Moves and ends running loops with the agent's `frames`, which differs by Python's version."""

import sys
import weakref

from oomtrace_fit.stages import frames


class Thing:
    pass


def steer(frame, line):
    global undo
    if undo:
        undo = undo(frame)
    elif line == first + 4:
        with frames.scope(frame) as variables:
            step = variables["step"]
        if step == 2:
            frames.assign(frame, "step", 500)
        elif step == 4:
            assert frames.jump(frame, first + 1, first + 3)
            undo = frames.empty_for_now(frame, "range")


def loop(seen):
    thing = Thing()
    lines.follow(sys._getframe())
    for step in range(10**6):
        seen.append(step)
        reference = weakref.ref(thing)
        thing = Thing()
        assert reference() is None


undo, first, lines, steps = None, loop.__code__.co_firstlineno, frames.Lines(steer), []
loop(steps)
print(steps, list(range(2)))
