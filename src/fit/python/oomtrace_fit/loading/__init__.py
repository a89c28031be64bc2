"""Keeps large checkpoints out of RAM and off the disk. docs/internals/values.md has the design."""

from __future__ import annotations

from typing import Any

from oomtrace_fit import imports


def install() -> None:
    imports.after_import("torch", _start)


def _start(torch: Any) -> None:
    if not torch.version.cuda:
        return
    from oomtrace_fit.loading import safetensors_files, torch_files

    torch_files.install()
    imports.after_import("safetensors.torch", safetensors_files.install)
