"""The part of oomtrace-fit that runs inside the program's Python, which may be as old as 3.8.

Each package in here has an `install`, which only registers hooks: nothing of the program's is
imported before the program imports it.
"""

import importlib
import pkgutil


def install() -> None:
    for part in pkgutil.iter_modules(__path__):
        if part.ispkg:
            importlib.import_module(f"{__name__}.{part.name}").install()
