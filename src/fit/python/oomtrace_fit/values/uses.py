"""Judges what the program does with a made-up value that it reads, and doubts what matters."""

from __future__ import annotations

import ast
import functools
import inspect
import operator
import sys
from types import FrameType
from typing import Any, Callable, NamedTuple

import torch

from oomtrace_fit.values import doubts
from oomtrace_fit.values.flow import Flow, Kind, Value, does_work, leaves
from oomtrace_fit.values.operators import calls_in_progress
from oomtrace_fit.values.store import Trust

_SIZE = "A made-up value set a size or a count here, and the real one may be far larger."
_EVEN_SIZE = "A choice, as of experts or tokens, set a size here; it was made evenly."
_BRANCH = (
    "A made-up value chose a branch here, so code that the real program runs may not have run."
)
_NO_SOURCE = (
    "A made-up value was read by code whose source is not at hand, and may have set a size."
)

_OWN_FOLDER = doubts.__file__.rpartition("/")[0]
_TORCH_FOLDER = torch.__file__.rpartition("/")[0] + "/"
# These pass the program's own reads along.
_RELAYS = ("__torch_function__", "__torch_dispatch__", "handle_torch_function", "__call__")
# Generation runs to its greatest length, whatever the scores.
_SETTLED = "/transformers/generation/"
_MOST_CALLERS = 4

_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


_outcomes_seen: dict[tuple[str, int], set[bool | None]] = {}


class _Uses(NamedTuple):
    flow: Flow
    size_line: int | None
    branches: list[Any]
    returned: Value


@functools.lru_cache(maxsize=None)
def _uses_at(file: str, line: int, followed: Value, callee: str | None) -> _Uses:
    flow = Flow(file, line, followed, callee)
    return _Uses(flow, flow.size_line(), flow.branches(), flow.returned())


def _reader() -> FrameType | None:
    """None if PyTorch reads for its own ends, as to print, save, or scale gradients."""
    frame: FrameType | None = sys._getframe()
    while frame:
        file = frame.f_code.co_filename
        if file.startswith(_TORCH_FOLDER):
            if frame.f_code.co_name not in _RELAYS:
                return None
        elif not file.startswith(_OWN_FOLDER):
            return frame
        frame = frame.f_back
    return None


def _caller_of(frame: FrameType) -> FrameType | None:
    caller = frame.f_back
    while caller and caller.f_code.co_filename.startswith(_TORCH_FOLDER):
        caller = caller.f_back
    return caller


def _kind_of(tensor: Any) -> Kind:
    if tensor.numel() > 1 or tensor.is_floating_point() or tensor.is_complex():
        return Kind.AMOUNT
    return Kind.DECISION if tensor.dtype == torch.bool else Kind.COUNT


def note_read(tensor: Any, trust: Trust, value: Any = None) -> None:
    """`value` is the number that the program gets, if it is one number."""
    kind = _kind_of(tensor)
    outer, _ = next(calls_in_progress(), (None, ()))
    if outer:  # PyTorch's own kernels that size an output this way have their rules
        if outer.namespace != "aten" and kind == Kind.COUNT:
            doubts.write(_SIZE, grave=True)
        return
    frame, callee, followed = _reader(), None, Value(kind)
    for _ in range(_MOST_CALLERS):
        if not (frame and followed.kind) or _SETTLED in frame.f_code.co_filename:
            return
        uses = _uses_at(frame.f_code.co_filename, frame.f_lineno, followed, callee)
        _judge(uses, frame, followed.kind, trust, value)
        callee, followed, value = frame.f_code.co_name, uses.returned, None
        frame = _caller_of(frame)


def _judge(uses: _Uses, frame: FrameType, kind: Kind, trust: Trust, value: Any) -> None:
    file, is_guess = frame.f_code.co_filename, trust == Trust.GUESS
    if not uses.flow.has_source and kind >= Kind.COUNT and is_guess:
        doubts.write(_NO_SOURCE, grave=True, place={"file": file, "line": frame.f_lineno})
    if uses.size_line:
        place = {"file": file, "line": uses.size_line}
        doubts.write(_SIZE if is_guess else _EVEN_SIZE, grave=is_guess, place=place)
    for branch in uses.branches:
        outcome = _outcome(branch.test, uses.flow, frame, value)
        seen = _outcomes_seen.setdefault((file, branch.lineno), set())
        seen.add(outcome)
        skips_work, leaves_early = _effects(branch, outcome, seen)
        if skips_work or leaves_early:
            # Libraries are full of checks and shortcuts that hide nothing of any size.
            is_routine = "-packages/" in file or uses.flow.compares_with_itself(branch.test)
            is_sure = skips_work or outcome is not None
            grave = is_guess and is_sure and not is_routine
            doubts.write(_BRANCH, grave, place={"file": file, "line": branch.lineno})


def _effects(branch: Any, outcome: bool | None, seen: set[bool | None]) -> tuple[bool, bool]:
    """Whether an arm that may not have run does work, and whether one that may be taken leaves."""
    arms = {True: branch.body, False: branch.orelse}
    if isinstance(branch, ast.IfExp):
        arms = {side: [arm] for side, arm in arms.items()}
    skipped = [arm for side, arm in arms.items() if side not in seen]
    taken = [arm for side, arm in arms.items() if outcome in (side, None)]
    return any(map(does_work, skipped)), any(map(leaves, taken))


def _outcome(test: ast.expr, flow: Flow, frame: FrameType, value: Any) -> bool | None:
    """Which way the test goes, if that follows from the value and from plain numbers."""
    if value is None or len(flow.reads) != 1:
        return None
    variables = frame.f_locals
    try:
        return _Test(flow, {**frame.f_globals, **variables}, value).truth(test)
    finally:
        # Before Python 3.13 this is a copy that the frame keeps, with every tensor in it.
        if frame.f_code.co_flags & inspect.CO_OPTIMIZED and type(variables) is dict:
            variables.clear()


class _Test(NamedTuple):
    flow: Flow
    variables: dict[str, Any]
    value: Any

    def truth(self, node: ast.expr) -> bool | None:
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            inner = self.truth(node.operand)
            return None if inner is None else not inner
        if isinstance(node, ast.BoolOp):
            return self._truth_of_several(node)
        plain = self._plain_truth(node)
        return bool(self.value) if plain is None and self.flow.is_implicit else plain

    def _truth_of_several(self, node: ast.BoolOp) -> bool | None:
        decisive = isinstance(node.op, ast.Or)
        truths = [self.truth(each) for each in node.values]
        # Of several conditions on tensors, it is not known which one was read.
        if self.flow.is_implicit and [*map(self._plain_truth, node.values)].count(None) > 1:
            return None
        if decisive in truths:
            return decisive
        return None if None in truths else not decisive

    def _plain_truth(self, node: ast.expr) -> bool | None:
        if isinstance(node, ast.Compare) and len(node.ops) == 1:
            compare = _COMPARISONS.get(type(node.ops[0]))
            left, right = self._number(node.left), self._number(node.comparators[0])
            return compare(left, right) if compare and None not in (left, right) else None
        number = self._number(node)
        return None if number is None else bool(number)

    def _number(self, node: ast.expr) -> Any:
        found = self._object(node)
        return found if isinstance(found, (int, float)) else None

    def _object(self, node: ast.expr) -> Any:
        if node in self.flow.reads and not self.flow.is_implicit:
            return self.value
        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.Name) and node.id in self.flow.aliases:
            return self.value
        if isinstance(node, ast.Name) and not self.flow.kind_of(node):
            return self.variables.get(node.id)
        if isinstance(node, ast.Attribute):  # statically, since a property could do anything
            return inspect.getattr_static(self._object(node.value), node.attr, None)
        return None
