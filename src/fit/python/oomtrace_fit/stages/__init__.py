"""Says which stage the program is in, and shortens its long loops once they are steady.

docs/internals/stages.md has the rules.
"""

import importlib
from typing import Any

from oomtrace_fit import imports

_WATCHERS = {
    "torch": "pytorch",
    "transformers.trainer": "trainer",
    "transformers.generation.utils": "generation",
    "lightning.pytorch.trainer.trainer": "lightning",
    "pytorch_lightning.trainer.trainer": "lightning",
}


def install() -> None:
    for name, watcher in _WATCHERS.items():

        def watch(module: Any, watcher: str = watcher) -> None:
            importlib.import_module(f"{__name__}.{watcher}").watch(module)

        imports.after_import(name, watch)
