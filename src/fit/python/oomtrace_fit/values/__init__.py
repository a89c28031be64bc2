"""Gives values to tensors on the simulated card, whose kernels compute nothing.

docs/internals/values.md has the design. The other modules import PyTorch, so they load after it.
"""

from __future__ import annotations

import os
from typing import Any

from oomtrace_fit import imports, notes


def install() -> None:
    imports.after_import("torch", _start)


def _start(torch: Any) -> None:
    if not torch.version.cuda:
        return
    from oomtrace_fit.values import dispatch, foreign, libraries

    dispatch.install()
    foreign.install()
    libraries.install()
    notes.write("values")
    os.register_at_fork(after_in_child=lambda: notes.write("values"))
