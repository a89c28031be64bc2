"""What the program's source says follows a loop, or lies out of a tour's reach."""

from __future__ import annotations

import ast
import os
from types import CodeType, FrameType
from typing import Any, Iterator, Mapping

from oomtrace_fit.stages import frames, hooks, source
from oomtrace_fit.stages.progress import progress

_PYTHONS_FOLDER = os.path.dirname(os.__file__) + os.sep
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def programs_frames(frame: FrameType | None) -> Iterator[FrameType]:
    """From the innermost outwards."""
    while frame:
        file = frame.f_code.co_filename
        is_pythons = file.startswith((_PYTHONS_FOLDER, "<frozen")) and "-packages/" not in file
        if not is_pythons and not hooks.is_library(frame.f_globals.get("__name__") or ""):
            yield frame
        frame = frame.f_back


def _path_to(code: CodeType, loop: source.LoopNode) -> list[tuple[ast.stmt, list[ast.stmt]]]:
    path = source.path_to(code, code.co_filename, loop.lineno) or []
    return path[: [statement for statement, _ in path].index(loop) + 1]


def plain_line_beside(code: CodeType, loop: source.LoopNode) -> int | None:
    plain = frames.plain_lines(code)
    block = _path_to(code, loop)[-1][1]
    simple = (each for each in block if each.lineno == each.end_lineno and each is not loop)
    return next((each.lineno for each in simple if each.lineno in plain), None)


def line_after(code: CodeType, loop: source.LoopNode) -> int | None:
    """That of the next statement, if there is no `with` or other loop to leave first."""
    for statement, block in reversed(_path_to(code, loop)):
        if statement is not loop and not isinstance(statement, ast.If):
            break
        following = source.after(statement, block)
        if following:
            return following[0].lineno
    return None


def work_after(frame: FrameType, loop: source.LoopNode) -> str | None:
    """A sentence about the first thing after the loop that may use the card."""
    callee = ""
    for caller in programs_frames(frame):
        code = caller.f_code
        path = source.path_to(code, code.co_filename, caller.f_lineno)
        if path is None:
            return f"What follows the loop is not known, since {code.co_filename} has no source."
        for statement, block in reversed(_path_to(code, loop) if caller is frame else path):
            later = [*getattr(statement, "finalbody", ()), *source.after(statement, block)]
            calls = source.working_calls([*later, *(loop.orelse if statement is loop else ())])
            if calls or (statement is not loop and _goes_on(statement, callee)):
                line = calls[0].lineno if calls else statement.lineno
                name = os.path.basename(code.co_filename)
                return f"Line {line} of {name} has more work to do after a loop that has not ended."
        callee = code.co_name
    return None


def _goes_on(statement: ast.stmt, callee: str) -> bool:
    """Whether a statement that is running may do something new after the call within it."""
    if isinstance(statement, ast.For):
        counts = isinstance(statement.iter, ast.Call) and "range" in source.callee(statement.iter)
        names = source.names_in([statement.target])
        return not counts or any(source.uses_to_some_effect(each, statement.body) for each in names)
    if hasattr(statement, "body"):
        return isinstance(statement, ast.While)
    if any(isinstance(node, _COMPREHENSIONS) for node in ast.walk(statement)):
        return True
    # Arguments are worked out before their call, so only the calls within the callee's are over.
    calls = source.working_calls([statement])
    own = next((call for call in calls if source.callee(call) == callee), None)
    return bool(own and set(calls) - set(ast.walk(own)))


def evaluation_out_of_reach(loop: source.LoopNode, variables: Mapping[str, Any]) -> str | None:
    """A tour cannot move a clock, nor a counter that a function keeps for itself."""
    if progress.counts["evaluation"]:
        return None
    for branch, call in source.conditional_evaluations(loop.body):
        if any("time" in name.lower() for name in source.names_in([branch.test])):
            return f"`{source.callee(call)}`, at line {call.lineno}, is still to come."
    counters = source.names_in([getattr(loop, "target", ast.Pass())])
    for outer in source.working_calls(loop.body):
        function = frames.look_up(source.dotted(outer.func), variables)
        if source.is_programs_own(function) and not counters & source.names_in([outer]):
            tests = source.progress_tests(function)
            for branch, call in source.conditional_evaluations(source.body_of(function)):
                if branch.test in tests:
                    return f"`{source.callee(call)}`, at line {call.lineno}, is still to come."
    return None
