"""Lets Triton, and so torch.compile, build its kernels for the simulated GPU."""

from __future__ import annotations

import os
from typing import Any

from oomtrace_fit import imports


def _name_the_driver(_triton: Any) -> None:
    """Triton links its launcher with the driver, and would prefer a real one from ldconfig."""
    stand_ins = os.path.join(os.path.dirname(__file__), "..", "..", "..", "sim")
    os.environ["TRITON_LIBCUDA_PATH"] = os.path.normpath(stand_ins)


def install() -> None:
    imports.after_import("triton", _name_the_driver)
