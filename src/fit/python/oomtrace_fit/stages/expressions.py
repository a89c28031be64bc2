"""Works out the program's simple expressions, without running any of its code."""

from __future__ import annotations

import ast
import copy
import sys
from typing import Any, Callable, Mapping

from oomtrace_fit.stages import frames, source

_FUNCTIONS: dict[str, Any] = {"int": int, "max": max, "min": min, "range": range, "trange": range}
_OPERATIONS = (ast.BinOp, ast.BoolOp, ast.Compare, ast.UnaryOp, ast.List, ast.Set, ast.Tuple)
_SCALARS = (int, float, str)
_COLLECTIONS = (list, tuple, set, dict)


class UnknownError(Exception):
    pass


def length_of(value: Any) -> int | None:
    try:
        return len(value)
    except Exception:  # a class that has no length may say so with any error
        return None


def thing(node: Any, variables: Mapping[str, Any]) -> Any:
    """What a name, or an entry such as `config["steps"]`, refers to; else None."""
    owner: Any
    keys: Any
    if isinstance(node, ast.Subscript):
        owner, keys = (
            node.value,
            [node.slice if sys.version_info >= (3, 9) else getattr(node.slice, "value", None)],
        )
    elif isinstance(node, ast.Call) and source.callee(node) == "get" and node.args:
        owner, keys = getattr(node.func, "value", None), node.args
    else:
        return frames.look_up(source.dotted(node), variables)
    mapping = thing(owner, variables)
    if isinstance(mapping, Mapping) and all(isinstance(key, ast.Constant) for key in keys):
        return mapping.get(*map(ast.literal_eval, keys))
    return None


def function_of(
    node: ast.expr, variables: Mapping[str, Any], counter: str = ""
) -> Callable[[int], Any]:
    """The expression as a function of one counter, with all else as it is now."""
    known = dict(_FUNCTIONS)

    def bound(value: Any) -> ast.expr:
        items: Any = value if isinstance(value, _COLLECTIONS) else [value]
        if not all(isinstance(item, _SCALARS) for item in items):
            raise UnknownError
        known[f"v{len(known)}"] = value
        return ast.Name(f"v{len(known) - 1}", ast.Load())

    def resolved(part: Any) -> Any:
        if source.dotted(part) == counter:
            return ast.Name("counter", ast.Load())
        if isinstance(part, ast.Call) and source.callee(part) == "len" and part.args:
            return bound(length_of(thing(part.args[0], variables)))
        if isinstance(part, ast.Call) and source.callee(part) in _FUNCTIONS:
            name = ast.Name(source.callee(part), ast.Load())
            return ast.Call(name, [resolved(argument) for argument in part.args], [])
        if not isinstance(part, ast.expr) or isinstance(part, ast.Constant):
            return part
        if not isinstance(part, _OPERATIONS):
            return bound(thing(part, variables))
        part = copy.copy(part)
        for field, child in ast.iter_fields(part):
            is_list = isinstance(child, list)
            setattr(part, field, list(map(resolved, child)) if is_list else resolved(child))
        return part

    code = compile(ast.fix_missing_locations(ast.Expression(resolved(node))), "<test>", "eval")

    def function(value: int) -> Any:
        try:
            return eval(code, known, {"counter": value})
        except (ArithmeticError, TypeError, ValueError) as error:
            raise UnknownError from error

    return function


def value_of(node: ast.expr, variables: Mapping[str, Any]) -> Any:
    """None if it cannot be known."""
    try:
        return function_of(node, variables)(0)
    except UnknownError:
        return None


def whole_numbers_in(node: ast.expr, variables: Mapping[str, Any]) -> set[int]:
    numbers: set[int] = set()
    for part in ast.walk(node):
        value = value_of(part, variables) if isinstance(part, ast.expr) else None
        items: Any = value if isinstance(value, _COLLECTIONS) else [value]
        numbers.update(int(item) for item in items if type(item) in (int, float) and item < 2**62)
    return numbers
