"""Which builds of PyTorch a dry run can use."""

from __future__ import annotations

import os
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


def _choose_architecture(torch: Any) -> None:
    """Tells the driver which of this build's kernels the card would run."""
    flags = torch._C._cuda_getArchFlags() or ""
    built = {(kind, int(number)) for kind, number in re.findall(r"(sm|compute)_(\d+)", flags)}
    if not built:
        return
    capability = os.environ.get("SIMGPU_CAPABILITY", "8.6")
    card = round(10 * float(capability))
    # Machine code serves later cards of its own generation, and PTX all later cards.
    usable = [
        number
        for kind, number in built
        if number <= card and (kind == "compute" or number // 10 == card // 10)
    ]
    nearest = min((number for _, number in built), key=lambda number: abs(number - card))
    os.environ["SIMGPU_KERNEL_ARCHITECTURE"] = str(max(usable, default=nearest))
    if not usable:
        notes.write(
            "doubt",
            text=f"PyTorch {torch.__version__} has no kernels for compute capability {capability},"
            " so the real card needs another build of it.",
            grave=False,
        )


def choose_architecture_as_cuda_starts(torch: Any) -> None:
    """To ask for the build's architectures any sooner would forbid CUDA in a forked child."""
    torch.cuda._lazy_call(lambda: _choose_architecture(torch))
