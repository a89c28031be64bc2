"""Which builds of PyTorch a dry run can use."""

from __future__ import annotations

import re
import sys
from typing import Any

from oomtrace_fit import notes

OLDEST_TORCH = (2, 4)
OLDEST_CUDA = (12, 0)


def _release(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", version)[:2])


def _fault(version: Any) -> str | None:
    if getattr(version, "hip", None):
        return "is built for AMD's ROCm"
    if not version.cuda:
        return "is built without CUDA"
    if _release(version.__version__) < OLDEST_TORCH:
        return "is too old"
    if _release(version.cuda) < OLDEST_CUDA:
        return f"is built for CUDA {version.cuda}"
    return None


def check(version: Any) -> None:
    """Takes the module torch.version."""
    fault = _fault(version)
    if fault:
        notes.write(
            "unsupported",
            text=f"PyTorch {version.__version__}, in {sys.prefix}, {fault}. A dry run needs"
            " PyTorch 2.4 or later, built for CUDA 12 or 13, which installs without a GPU.",
        )
