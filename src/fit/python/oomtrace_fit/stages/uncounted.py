"""Finds the later work of a plain loop that no counter leads to, and that a tour so misses."""

from __future__ import annotations

import ast
import collections
import inspect
import numbers
import re
from typing import Any, Container, Iterator, Mapping

from oomtrace_fit.stages import frames, source

_DEEPEST_CALL = 4
_DRAWS = re.compile(r"rand(om|int|range)?|uniform|choices?")
_SIZE = re.compile(r"size|sz|scale|shape|length|width|height|(\b|_)(len|res(olution)?)(\b|_)")


def _draws(node: ast.AST) -> bool:
    calls = (each for each in ast.walk(node) if isinstance(each, ast.Call))
    return any(_DRAWS.fullmatch(source.callee(call)) for call in calls)


def _drawn_names(loop: source.LoopNode) -> set[str]:
    assignments = (each for each in source.walk(loop.body) if isinstance(each, ast.Assign))
    targets = (target for each in assignments if _draws(each.value) for target in each.targets)
    parts = (part for target in targets for part in getattr(target, "elts", [target]))
    return set(filter(None, map(source.dotted, parts)))


def drawn_size(loop: source.LoopNode, variables: Mapping[str, Any]) -> str | None:
    """As in training at many scales, where a size may last for longer than a loop is watched."""
    for name in sorted(_drawn_names(loop)):
        value = frames.look_up(name, variables)
        if _SIZE.search(name.lower()) and isinstance(value, (numbers.Integral, tuple, list)):
            return f"`{name}` is drawn at random, and a larger one may be to come."
    return None


def branch_left_to_chance(loop: source.LoopNode, lines_run: Container[int]) -> int | None:
    """The line of work that has not run, although the draw that leads to it has."""
    drawn = _drawn_names(loop)
    for branch in source.walk(loop.body):
        if not isinstance(branch, ast.If) or branch.test.lineno not in lines_run:
            continue
        if _draws(branch.test) or drawn & source.names_in([branch.test]):
            for block in filter(source.working_calls, (branch.body, branch.orelse)):
                lines = range(block[0].lineno, (block[-1].end_lineno or 0) + 1)
                if not any(line in lines_run for line in lines):
                    return lines[0]
    return None


def _scope_of(function: Any, call: ast.Call, variables: Mapping[str, Any]) -> Mapping[str, Any]:
    """What the names in a function would refer to, as far as that is plain from its call."""
    given = [frames.look_up(source.dotted(each), variables) for each in call.args]
    if inspect.ismethod(function):
        given.insert(0, function.__self__)
    plain = inspect.unwrap(getattr(function, "__func__", function))
    if not inspect.isfunction(plain):
        return {}
    known = dict(zip(plain.__code__.co_varnames, given))
    # A closure's variables are, as a rule, its caller's too.
    known.update({name: variables.get(name) for name in plain.__code__.co_freevars})
    return collections.ChainMap(known, plain.__globals__)


def _callees(block: list[ast.stmt], variables: Mapping[str, Any], depth: int) -> Iterator[str]:
    for call in source.working_calls(block):
        yield source.callee(call)
        function = frames.look_up(source.dotted(call.func), variables)
        if depth and source.is_programs_own(function):
            scope = _scope_of(function, call, variables)
            yield from _callees(source.body_of(function), scope, depth - 1)


def can_train(loop: source.LoopNode, variables: Mapping[str, Any]) -> bool:
    """As one can that first fills a replay buffer."""
    return {"backward", "step"} <= set(_callees(loop.body, variables, _DEEPEST_CALL))
