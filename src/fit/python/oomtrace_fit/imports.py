"""Runs a function once the program has imported a module."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable, Sequence

from oomtrace_fit import notes

Hook = Callable[[Any], None]

_hooks: dict[str, list[Hook]] = {}


def after_import(name: str, hook: Hook) -> None:
    """A hook that raises is a grave doubt, since the run goes on without what it does."""
    if name in sys.modules:
        _run(hook, sys.modules[name])
        return
    if not _hooks:
        sys.meta_path.insert(0, _Finder())
    _hooks.setdefault(name, []).append(hook)


def _run(hook: Hook, module: ModuleType) -> None:
    try:
        hook(module)
    except Exception as error:
        text = f"This version of {module.__name__} is not understood: {error!r}."
        notes.write("doubt", text=text, grave=True)


class _Loader:
    """Stands for the real loader only until the module runs, so the module never sees it."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._real: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._real
        self._real.exec_module(module)
        for hook in _hooks[self._spec.name]:
            # A package may put another object in its own place.
            _run(hook, sys.modules.get(self._spec.name, module))


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _hooks:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec:
                loader: Any = spec.loader and _Loader(spec)
                spec.loader = loader
                return spec
        return None
