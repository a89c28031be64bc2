"""Turns a setting's text into a value of its field's type."""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import enum
import json
import math
import types
import typing
from typing import Any, Callable, NamedTuple

_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0"), False),
}


class _Reading(NamedTuple):
    """One way to read a text. Those of a union are tried by rank, since any text is a `str`."""

    rank: int
    wanted: str
    read: Callable[[str], Any]


def convert(text: str, annotation: Any) -> Any:
    """Raises a ValueError that says what would suit."""
    readings = sorted(map(_reading, _alternatives(annotation)), key=lambda reading: reading.rank)
    for reading in readings:
        with contextlib.suppress(ValueError, LookupError, SyntaxError):
            return reading.read(text.strip())
    for reading in readings:
        if reading.wanted == "a list" and not text.lstrip().startswith(("[", "(")):
            return reading.read(json.dumps(text.split(",")))
    raise ValueError(", or ".join(reading.wanted for reading in readings))


def _alternatives(annotation: Any) -> list[Any]:
    if typing.get_origin(annotation) not in (typing.Union, getattr(types, "UnionType", ...)):
        return [annotation]
    members = typing.get_args(annotation)
    # Beside an enum, `str` stands for the enum's own values.
    has_enum = any(isinstance(member, enum.EnumMeta) for member in members)
    return [member for member in members if not (has_enum and member is str)]


def _reading(annotation: Any) -> _Reading:
    kind, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if kind is type(None):
        return _choice("None", {"none": None, "null": None})._replace(rank=6)
    if kind is bool:
        return _choice("True or False", _TRUTHS)._replace(rank=3)
    if kind is int:
        return _Reading(1, "a whole number", _whole_number)
    if kind is float:
        return _Reading(2, "a number", _number)
    if kind is typing.Literal:
        return _one_of({str(value): value for value in arguments})
    if isinstance(kind, enum.EnumMeta):
        members: list[Any] = list(kind)
        return _one_of({str(member.value): member for member in members})
    if kind is dict or dataclasses.is_dataclass(kind):
        return _Reading(4, "a JSON object", lambda text: _literal(text, dict))
    if kind in (list, tuple):
        item = arguments[0] if arguments else Any
        return _Reading(4, "a list", lambda text: kind(_items(text, item)))
    return _Reading(7, "text", str if kind is str else _anything)


def _choice(wanted: str, values: dict[str, Any]) -> _Reading:
    return _Reading(0, wanted, lambda text: values[text.lower()])


def _one_of(values: dict[str, Any]) -> _Reading:
    lowered = {name.lower(): value for name, value in values.items()}
    return _choice("one of " + ", ".join(values), lowered)


def _number(text: str) -> float:
    """A whole number stays an int: some fields take a count of steps or a ratio."""
    number = float(text)
    if math.isnan(number):
        raise ValueError(text)
    return int(text) if text.isdigit() else number


def _whole_number(text: str) -> int:
    if not float(text).is_integer():
        raise ValueError(text)
    return int(float(text))


def _literal(text: str, kind: Any) -> Any:
    """People write both JSON and Python."""
    try:
        value = json.loads(text)
    except ValueError:
        value = ast.literal_eval(text)
    if not isinstance(value, kind):
        raise ValueError(text)
    return value


def _items(text: str, annotation: Any) -> list[Any]:
    items = _literal(text, (list, tuple))
    texts = (item if isinstance(item, str) else json.dumps(item) for item in items)
    return [convert(item, annotation) for item in texts]


def _anything(text: str) -> Any:
    try:
        return _literal(text, object)
    except (ValueError, SyntaxError):
        return text
