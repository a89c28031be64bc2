"""Loads the other files of this folder, which the library carries as text.

They stay out of sys.modules and see only what the program has already imported, so no import hook
runs and no file is read.
"""

from __future__ import annotations

import builtins
import sys
from collections.abc import Callable
from typing import Any


def load(functions: list[Any], sources: list[bytes]) -> Callable[[float, int, int], bytes]:
    """Each source begins with its module's name and a newline. It runs at its first import."""
    module_type = type(sys)
    own = {"native": module_type("native")}
    vars(own["native"]).update({function.__name__: function for function in functions})
    texts = dict(source.decode().partition("\n")[::2] for source in sources)

    def find(name: str, *_: object) -> Any:
        if name in texts and name not in own:
            module = module_type(name)
            vars(module)["__builtins__"] = private_builtins
            exec(compile(texts[name], f"<oomtrace {name}>", "exec"), vars(module))
            own[name] = module
        return own.get(name) or sys.modules[name]

    private_builtins = {**vars(builtins), "__import__": find}
    entry: Callable[[float, int, int], bytes] = find("main").name_all
    return entry
