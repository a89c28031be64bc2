"""What the watchers share to get into other people's code."""

from __future__ import annotations

import functools
from typing import Any, Callable, ContextManager

from oomtrace_fit import notes

LIBRARIES = {
    "oomtrace_fit",
    "torch",
    "tqdm",
    "accelerate",
    "diffusers",
    "peft",
    "transformers",
    "trl",
}
LIBRARIES |= {"lightning", "lightning_fabric", "pytorch_lightning"}


def is_library(module: str) -> bool:
    """Whether the module's loops and branches are a known framework's, not the program's."""
    return module.partition(".")[0] in LIBRARIES


def contained(function: Callable[..., None]) -> Callable[..., None]:
    """A fault in watching must not become the program's: it ends the watch and the verdict."""
    has_failed = False

    @functools.wraps(function)
    def containing(*arguments: Any) -> None:
        nonlocal has_failed
        if has_failed:
            return
        try:
            function(*arguments)
        except Exception as error:
            has_failed = True
            text = f"The program's stages could not be followed: {error!r}."
            notes.write("doubt", text=text, grave=True)

    return containing


def surround(owner: Any, name: str, context: Callable[[Any], ContextManager[Any]]) -> None:
    """Runs each call of a method within `context(self)`."""
    method = getattr(owner, name)

    @functools.wraps(method)
    def surrounded(self: Any, *arguments: Any, **keywords: Any) -> Any:
        with context(self):
            return method(self, *arguments, **keywords)

    setattr(owner, name, surrounded)


def follow(owner: Any, name: str, listener: Callable[..., None]) -> None:
    """Gives `listener` the positional arguments of each call, once the call has returned."""
    function, listener = getattr(owner, name), contained(listener)

    @functools.wraps(function)
    def followed(*arguments: Any, **keywords: Any) -> Any:
        result = function(*arguments, **keywords)
        listener(*arguments)
        return result

    setattr(owner, name, followed)
