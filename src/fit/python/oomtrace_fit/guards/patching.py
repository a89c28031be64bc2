"""What the guards share: replacing a library's function, and saying what was blocked."""

from __future__ import annotations

import functools
from typing import Any, Callable

from oomtrace_fit import imports, notes

Function = Callable[..., Any]

_noted: set[str] = set()


def note_blocked(name: str) -> None:
    if name not in _noted:
        _noted.add(name)
        notes.write("blocked", text=name)


def replace(place: str, guard: Function) -> None:
    """Has `guard(real, ...)` take the calls of "module:function" or "module:Class.method".

    Releases differ in what they have, so a place that does not exist is passed over.
    """
    module_name, _, path = place.partition(":")
    *owners, name = path.split(".")

    def hook(owner: Any) -> None:
        for step in owners:
            owner = getattr(owner, step, None)
        real = getattr(owner, name, None)
        if real is None:
            return

        @functools.wraps(real)
        def guarded(*arguments: Any, **keywords: Any) -> Any:
            return guard(real, *arguments, **keywords)

        setattr(owner, name, guarded)

    imports.after_import(module_name, hook)


def by_name(real: Function, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
    """A call's arguments, whether they were given by position or by name."""
    return {**dict(zip(parameters_of(real), arguments)), **keywords}


def parameters_of(real: Function) -> list[str]:
    import inspect

    return list(inspect.signature(real).parameters)
