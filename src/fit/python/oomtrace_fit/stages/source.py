"""Reads the program's source, to learn what is still to come."""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
import re
from types import CodeType
from typing import Any, Iterable, Iterator, Union

from oomtrace_fit.stages import hooks

LoopNode = Union[ast.For, ast.While]

_HARMLESS = re.compile(
    r"print|log\w*|info|debug|warn\w*|write|flush|close|finish|format|join|item|time|perf_counter"
    r"|len|str|int|float|round|exit|save\w*|state_dict|dumps?|open|makedirs|mkdir|add_scalars?"
    r"|set_(epoch|postfix|description)|(max_)?memory_\w+|synchronize|barrier|empty_cache"
    r"|destroy_process_group|wait_for_everyone|end_training"
)
_EVALUATES = re.compile(r"eval|valid|test|generat|sample|predict|infer|decode", re.IGNORECASE)
_PROGRESS = re.compile(r"step|epoch|iter|idx", re.IGNORECASE)


@functools.lru_cache(maxsize=None)
def _tree(file: str) -> ast.AST | None:
    try:
        return ast.parse("".join(linecache.getlines(file))) if linecache.getline(file, 1) else None
    except (SyntaxError, ValueError):
        return None


def spans(node: Any, line: int) -> bool:
    return bool(node.lineno <= line <= node.end_lineno)


def _blocks(node: Any) -> Iterator[list[ast.stmt]]:
    for field in ("body", "orelse", "finalbody"):
        yield getattr(node, field, [])
    for part in (*getattr(node, "handlers", ()), *getattr(node, "cases", ())):
        yield part.body


@functools.lru_cache(maxsize=None)
def path_to(code: CodeType, file: str, line: int) -> list[tuple[ast.stmt, list[ast.stmt]]] | None:
    """The statements of a function around a line, outermost first, each with those beside it."""
    node: Any = _tree(file)
    if node is None or (code.co_name.startswith("<") and code.co_name != "<module>"):
        return None if node is None else []
    path: list[tuple[ast.stmt, list[ast.stmt]]] = []
    while True:
        found = [(each, block) for block in _blocks(node) for each in block if spans(each, line)]
        if not found:
            return path
        node = found[-1][0]
        is_scope = isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef))
        path = [] if is_scope else [*path, found[-1]]


def after(statement: ast.stmt, block: list[ast.stmt]) -> list[ast.stmt]:
    return block[block.index(statement) + 1 :]


def walk(nodes: Iterable[ast.AST]) -> Iterator[Any]:
    """Like ast.walk, without the functions that the nodes only define."""
    for node in nodes:
        if not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)):
            yield node
            yield from walk(ast.iter_child_nodes(node))


def dotted(node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute):
        owner = dotted(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def first_name(node: Any) -> str | None:
    """The `a` of `a.b(c)[d]`."""
    while isinstance(node, (ast.Call, ast.Attribute, ast.Subscript, ast.NamedExpr)):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None


def names_in(nodes: Iterable[ast.AST]) -> set[str]:
    return {name for name in map(dotted, walk(nodes)) if name}


def callee(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def is_harmless(call: ast.Call) -> bool:
    """A bare `log_validation(...)` or `save_samples(...)` is the program's own, and may do much."""
    name = callee(call)
    is_own = isinstance(call.func, ast.Name) and name.startswith(("log", "save"))
    return bool(_HARMLESS.fullmatch(name)) and not is_own and not _EVALUATES.search(name)


def working_calls(nodes: Iterable[ast.AST]) -> list[ast.Call]:
    """Those that may use the card."""
    return [node for node in walk(nodes) if isinstance(node, ast.Call) and not is_harmless(node)]


def only_reports(branch: ast.If) -> bool:
    statements = [*branch.body, *branch.orelse]
    return all(isinstance(each, ast.Expr) for each in statements) and not working_calls(statements)


def conditional_evaluations(nodes: Iterable[ast.AST]) -> Iterator[tuple[ast.If, ast.Call]]:
    for branch in walk(nodes):
        if isinstance(branch, ast.If):
            calls = working_calls(branch.body)
            yield from ((branch, call) for call in calls if _EVALUATES.search(callee(call)))


def is_programs_own(function: Any) -> bool:
    is_python = inspect.isfunction(function) or inspect.ismethod(function)
    return is_python and not hooks.is_library(inspect.unwrap(function).__module__ or "")


def _code_of(function: Any) -> Any:
    return getattr(inspect.unwrap(function), "__code__", None)


def body_of(function: Any) -> list[ast.stmt]:
    code = _code_of(function)
    tree = code and _tree(code.co_filename)
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            first_line = min([node.lineno, *(part.lineno for part in node.decorator_list)])
            if first_line == code.co_firstlineno:
                return node.body
    return []


def progress_tests(function: Any) -> list[ast.expr]:
    """The tests by which a function does something only at certain steps or epochs."""
    return [
        node.test
        for node in walk(body_of(function))
        if isinstance(node, ast.IfExp) or (isinstance(node, ast.If) and not only_reports(node))
        if any(isinstance(part, (ast.Compare, ast.Mod)) for part in ast.walk(node.test))
        if any(_PROGRESS.search(name) for name in names_in([node.test]))
    ]


def holds_at_zero(test: ast.expr) -> bool:
    """Whether it is `x == 0` or `x % n == 0`, whose branch a count from 0 takes at once."""
    if not (isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Eq)):
        return False
    left = test.left
    count = left.left if isinstance(left, ast.BinOp) and isinstance(left.op, ast.Mod) else left
    return bool(dotted(count)) and getattr(test.comparators[0], "value", None) == 0


def place_in(function: Any, node: Any) -> dict[str, object]:
    return {"file": _code_of(function).co_filename, "line": node.lineno}


def uses_to_some_effect(name: str, nodes: Iterable[ast.AST]) -> bool:
    """Whether a variable is read other than to be printed or logged."""
    for node in nodes:
        is_report = isinstance(node, ast.Expr) and not working_calls([node])
        if is_report or (isinstance(node, ast.If) and only_reports(node)):
            continue
        if dotted(node) == name or uses_to_some_effect(name, ast.iter_child_nodes(node)):
            return True
    return False
