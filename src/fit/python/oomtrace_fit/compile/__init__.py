"""Lets Triton, and so torch.compile, build its kernels for the simulated GPU."""

from __future__ import annotations

import os
from typing import Any

from oomtrace_fit import imports

_DRIVER = os.path.normpath(os.path.join(__file__, "../../../../sim/libcuda.so.1"))


def _offer_the_driver(_triton: Any) -> None:
    """Triton links with the driver by either name, and the stand-ins' libcuda.so has no symbols."""
    import tempfile  # here, since most Pythons have no use for it

    folder = os.environ["TRITON_LIBCUDA_PATH"] = tempfile.mkdtemp(prefix="oomtrace-driver-")
    for name in ("libcuda.so", "libcuda.so.1"):
        os.symlink(_DRIVER, os.path.join(folder, name))


def install() -> None:
    imports.after_import("triton", _offer_the_driver)
