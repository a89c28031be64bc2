"""Overrides the fields of Hugging Face's TrainingArguments, and of its subclasses.

Every way to give a field a value ends in an assignment, so that is the one thing hooked.
"""

from __future__ import annotations

import dataclasses
import difflib
import functools
import sys
import typing
from types import FrameType
from typing import Any

from oomtrace_fit import notes
from oomtrace_fit.settings.conversion import convert

_LIBRARIES = ("transformers", "trl", "accelerate")

# Where a release has both names, one of them wins, so a setting of either is made in both.
_SYNONYMS = (
    ("gradient_checkpointing", "activation_checkpointing"),
    ("gradient_checkpointing_kwargs", "activation_checkpointing_kwargs"),
    ("evaluation_strategy", "eval_strategy"),
)


def override(base: Any, settings: dict[str, str]) -> None:
    assign = base.__setattr__
    values_for: Any = functools.lru_cache(maxsize=None)(lambda kind: _take(kind, settings))

    def assigning(self: Any, name: str, value: Any) -> None:
        values = values_for(type(self))
        if name not in values:
            assign(self, name, value)
        elif name not in vars(self):
            assign(self, name, values[name])
        elif _derives(sys._getframe(1), type(self), name):
            if isinstance(values[name], (bool, int, float)) and value != getattr(self, name):
                text = f"The framework changed {name} from {getattr(self, name)} to {value}."
                notes.write("doubt", text=text, grave=False)
            assign(self, name, value)

    base.__setattr__ = assigning


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


def _derives(caller: FrameType, kind: type, name: str) -> bool:
    """Whether an assignment is the work of the field's own code, not the script's choice."""
    function = caller.f_code.co_name
    if _is_library(caller.f_globals.get("__name__", "")):
        return not function.startswith("set_")
    libraries = [base for base in kind.__mro__ if _is_library(base.__module__)]
    return function == "__post_init__" and not hasattr(libraries[0], name)


def _annotation(kind: type, field: dataclasses.Field[Any]) -> Any:
    if not isinstance(field.type, str):
        return field.type
    try:
        return typing.get_type_hints(kind)[field.name]
    except (NameError, TypeError):  # some hint of the class names what only a type checker imports
        return type(field.default) if isinstance(field.default, (int, float, str)) else Any


def _take(kind: type, settings: dict[str, str]) -> dict[str, Any]:
    fields = {field.name: field for field in dataclasses.fields(kind) if field.init}
    values = {}
    for name, text in settings.items():
        if name not in fields:
            for suggestion in difflib.get_close_matches(name.lower(), fields, n=1, cutoff=0.7):
                notes.write("near-setting", name=name, suggestion=suggestion)
            continue
        try:
            values[name] = convert(text, _annotation(kind, fields[name]))
        except ValueError as wanted:
            text = f"{kind.__name__}'s {name} takes {wanted}, not {text!r}."
            notes.write("wrong-setting", text=text)
            raise SystemExit(f"oomtrace: {text}") from None
        notes.write("setting", name=name, owner=kind.__name__)
    for pair in _SYNONYMS:
        for name, synonym in (pair, pair[::-1]):
            if name in values and synonym in fields:
                values.setdefault(synonym, values[name])
    return values
