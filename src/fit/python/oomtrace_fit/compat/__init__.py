"""Refuses a PyTorch that cannot run on the simulated GPU, and adapts one that can."""

from __future__ import annotations

from oomtrace_fit import imports
from oomtrace_fit.compat import builds, hub_kernels, objects


def install() -> None:
    imports.after_import("torch.version", builds.check)
    imports.after_import("torch", builds.choose_architecture_as_cuda_starts)
    imports.after_import("torch.distributed.distributed_c10d", objects.send_whole)
    imports.after_import("kernels._internals.layer.layer", hub_kernels.fall_back_when_offline)
