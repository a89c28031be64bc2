"""Python imports this as it starts, because oomtrace-fit puts its folder first on PYTHONPATH."""

import importlib.machinery
import importlib.util
import os
import sys

import oomtrace_fit


def run_hidden_sitecustomize() -> None:
    """The environment may have a module of this name too, and the program may rely on it."""
    here = os.path.dirname(os.path.abspath(__file__))
    others = [folder for folder in sys.path if os.path.abspath(folder) != here]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        module = sys.modules["sitecustomize"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


oomtrace_fit.install()
run_hidden_sitecustomize()
