"""Follows the lines of a running function, and reads and sets its variables.

Nothing here keeps a frame or a variable's value, since either could keep a tensor alive.
"""

from __future__ import annotations

import builtins
import collections
import contextlib
import ctypes
import dis
import inspect
import sys
import warnings
from types import CodeType, FrameType
from typing import Any, Callable, Iterator, Mapping

Listener = Callable[[FrameType, int], None]
"""Is given the frame and the line that it is about to run, or 0 as it returns."""

_TOOL = 4  # one of the two that Python leaves unassigned


class Lines:
    """sys.monitoring slows only the functions that are followed; older Pythons must trace."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._monitoring: Any = getattr(sys, "monitoring", None)
        self._followed: collections.Counter[CodeType] = collections.Counter()

    def follow(self, frame: FrameType) -> None:
        self._followed[frame.f_code] += 1
        if self._monitoring:
            self._monitor(frame.f_code)
            return
        if not sys.gettrace():
            # A tracer in C that returns None for each new call: a frame has no attribute "call".
            sys.settrace(getattr)
        frame.f_trace = self._trace

    def stop(self, code: CodeType) -> None:
        self._followed[code] -= 1
        if self._monitoring and not self._followed[code]:
            self._monitoring.set_local_events(_TOOL, code, 0)

    def _monitor(self, code: CodeType) -> None:
        monitoring, events = self._monitoring, self._monitoring.events
        if not monitoring.get_tool(_TOOL):
            monitoring.use_tool_id(_TOOL, "oomtrace-fit")
            monitoring.register_callback(_TOOL, events.LINE, self._on_line)
            monitoring.register_callback(_TOOL, events.JUMP, self._on_jump)
            monitoring.register_callback(_TOOL, events.PY_RETURN, self._on_return)
        monitoring.set_local_events(_TOOL, code, events.LINE | events.JUMP | events.PY_RETURN)

    def _on_line(self, code: CodeType, line: int) -> None:
        self._listener(sys._getframe(1), line)

    def _on_jump(self, code: Any, origin: int, target: int) -> Any:
        """A loop that is written on one line never changes its line."""
        frame = sys._getframe(1)
        line = next(line for start, end, line in code.co_lines() if start <= target < end)
        if target > origin or line != frame.f_lineno:
            return self._monitoring.DISABLE
        return self._listener(frame, line)

    def _on_return(self, *_: Any) -> None:
        self._listener(sys._getframe(1), 0)

    def _trace(self, frame: FrameType, event: str, _: Any) -> Any:
        if event in ("line", "return"):
            self._listener(frame, frame.f_lineno if event == "line" else 0)
        return self._trace


@contextlib.contextmanager
def _locals(frame: FrameType) -> Iterator[Any]:
    """Before 3.13, a function's f_locals is a copy: it must be written back, and let go of."""
    variables = frame.f_locals
    try:
        yield variables
    finally:
        if sys.version_info < (3, 13) and frame.f_code.co_flags & inspect.CO_OPTIMIZED:
            ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(0))
            # Until 3.11, tracing renews the copy at each line, and unbinds what it lacks.
            if sys.version_info >= (3, 11):
                variables.clear()


@contextlib.contextmanager
def scope(frame: FrameType) -> Iterator[Mapping[str, Any]]:
    with _locals(frame) as variables:
        yield collections.ChainMap(variables, frame.f_globals, vars(builtins))


def look_up(name: str | None, variables: Mapping[str, Any]) -> Any:
    """The value of a dotted name, or None. No property is run, since one may do anything."""
    first, *attributes = (name or "").split(".")
    value = variables.get(first)
    for attribute in attributes:
        if isinstance(value, dict) and attribute in value:
            value = value[attribute]
        elif inspect.isdatadescriptor(getattr(type(value), attribute, None)) and not isinstance(
            value, tuple
        ):
            return None
        else:
            try:
                value = getattr(value, attribute)
            except Exception:  # a configuration may raise an error of its own
                return None
    return value


def assign(frame: FrameType, name: str, value: object) -> None:
    owner, _, attribute = name.rpartition(".")
    with _locals(frame) as variables:
        if owner:
            both = collections.ChainMap(variables, frame.f_globals)
            setattr(look_up(owner, both), attribute, value)
        else:
            (variables if name in variables else frame.f_globals)[name] = value


class _Nothing:
    """Whatever is done with it, the result is an empty iterable."""

    def __call__(self, *_: Any, **__: Any) -> _Nothing:
        return self

    __getattr__ = __getitem__ = __call__

    def __iter__(self) -> Iterator[Any]:
        return iter(())

    def __len__(self) -> int:
        return 0

    __index__ = __len__


def empty_for_now(frame: FrameType, name: str) -> Callable[[FrameType], None]:
    """Makes any expression that begins with `name` empty. Returns the function that undoes it."""
    with _locals(frame) as variables:
        is_builtin = name not in variables and name not in frame.f_globals
        value = variables.get(name, frame.f_globals.get(name))
    assign(frame, name, _Nothing())
    if is_builtin:
        return lambda frame: frame.f_globals.pop(name)
    return lambda frame: assign(frame, name, value)


def plain_lines(code: CodeType) -> set[int]:
    """Those that start in one place only, so that a jump to them can land nowhere else."""
    starts = collections.Counter(line for _, line in dis.findlinestarts(code))
    return {line for line, count in starts.items() if count == 1 and line}


def jump(frame: FrameType, by_way_of: int | None, line: int) -> bool:
    """Only while a Listener runs.

    Straight from a `for`, Python may take its iterator for the operand of something in the middle
    of `line`. A first jump, to a plain line, drops the iterator.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that unbound variables become None
        try:
            frame.f_lineno = by_way_of or line  # type: ignore[misc]
        except ValueError:
            return False
        if by_way_of:
            frame.f_lineno = line  # type: ignore[misc]
    return True
