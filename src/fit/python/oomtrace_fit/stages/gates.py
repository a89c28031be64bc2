"""Finds the later values of a loop's counters at which its code takes another path."""

from __future__ import annotations

import ast
import contextlib
from typing import Any, Callable, Iterator, Mapping, NamedTuple

from oomtrace_fit.stages import expressions, source

_LEAVING = (ast.Break, ast.Return, ast.Raise)


class Gate(NamedTuple):
    """A comparison or a remainder, wherever in the loop it stands."""

    test: ast.expr
    is_exit: bool
    ends_with_work: bool
    """Whether the branch that leaves the loop first does something, such as evaluate."""


class Opening(NamedTuple):
    value: int
    times: int = 1
    """How many later values it stands for."""


def remainders(node: ast.AST) -> list[ast.BinOp]:
    parts = ast.walk(node)
    return [part for part in parts if isinstance(part, ast.BinOp) and isinstance(part.op, ast.Mod)]


def _tests_in(node: ast.AST) -> Iterator[ast.expr]:
    if isinstance(node, ast.Compare) or (isinstance(node, ast.BinOp) and node in remainders(node)):
        yield node
    elif not isinstance(node, (ast.FunctionDef, ast.Lambda, ast.Assert)) and not (
        isinstance(node, ast.If) and source.only_reports(node) and not _leaves(node)
    ):
        for child in ast.iter_child_nodes(node):
            yield from _tests_in(child)


def _leaves(branch: ast.If) -> bool:
    last: Any = branch.body[-1]
    is_call = isinstance(last, ast.Expr) and isinstance(last.value, ast.Call)
    return source.callee(last.value) == "exit" if is_call else isinstance(last, _LEAVING)


def gates_of(loop: source.LoopNode) -> list[Gate]:
    ends = [node for node in source.walk(loop.body) if type(node) is ast.If and _leaves(node)]
    own_test = [loop.test] if isinstance(loop, ast.While) else []
    exits = {test: False for node in own_test for test in _tests_in(node)}
    for end in ends:
        exits.update(dict.fromkeys(_tests_in(end.test), bool(source.working_calls(end.body))))
    exits = {test: has_work for test, has_work in exits.items() if not remainders(test)}
    tests = (test for node in (*own_test, *loop.body) for test in _tests_in(node))
    return [Gate(test, test in exits, exits.get(test, False)) for test in tests]


def lines_reading(counter: str, node: ast.AST) -> set[int]:
    return {part.lineno for part in source.walk([node]) if source.dotted(part) == counter}


def openings(
    test: ast.expr, variables: Mapping[str, Any], counter: str, now: int, last: int
) -> list[Opening] | None:
    """The values above `now` and up to `last` that the test singles out, if it can be read."""
    with contextlib.suppress(expressions.UnknownError):
        function = expressions.function_of(test, variables, counter)
        numbers = expressions.whole_numbers_in(test, variables)
        for remainder in remainders(test):
            period = expressions.value_of(remainder.right, variables)
            if isinstance(period, (int, float)) and period >= 2:
                return _periodic(function, int(period), numbers, now, last)
        return _first_changes(function, numbers, now, last)
    return None


def _periodic(
    test: Callable[[int], Any], period: int, numbers: set[int], now: int, last: int
) -> list[Opening]:
    """The first and the last, since the test may be joined to one such as `step > warm_up`."""
    usual = sum(bool(test(period // 2 + offset)) for offset in (-1, 0, 1)) >= 2
    for phase in sorted({-1, 0, 1} | {sign * number for number in numbers for sign in (1, -1)}):
        first = now + 1 + (phase - now - 1) % period
        if first <= last and bool(test(first)) != usual:
            later = (last - first) // period
            return [Opening(first)] + [Opening(first + later * period, later)] * (later > 0)
    return []


def _first_changes(
    test: Callable[[int], Any], numbers: set[int], now: int, last: int
) -> list[Opening]:
    usual = bool(test(now))
    if last > now and bool(test(last)) != usual and bool(test(last - 1)) != usual:
        low, high = now, last
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if bool(test(middle)) == usual else (low, middle)
        return [Opening(high)]
    near = sorted({last} | {number + offset for number in numbers for offset in (-1, 0, 1)})
    return [Opening(value) for value in near if now < value <= last and bool(test(value)) != usual]
