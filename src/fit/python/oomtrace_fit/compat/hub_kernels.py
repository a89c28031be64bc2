"""Transformers fetches fused kernels from the Hub as it runs, which fails with the network off."""

from __future__ import annotations

import functools
from typing import Any

from oomtrace_fit import notes


@functools.lru_cache(maxsize=None)
def _note_once() -> None:
    notes.write(
        "doubt",
        text="Kernels from the Hugging Face Hub are not on this machine, so PyTorch's own layers"
        " ran, which may take more memory.",
        grave=False,
    )


def fall_back_when_offline(layers: Any) -> None:
    """The package `kernels` keeps a model's own layer when a kernel's file is missing."""
    load = layers._get_layer_memoize

    @functools.wraps(load)
    def load_if_cached(*arguments: Any, **options: Any) -> Any:
        try:
            return load(*arguments, **options)
        except ValueError as error:
            if "offline" not in str(error):
                raise
            _note_once()
            raise FileNotFoundError(str(error)) from error

    layers._get_layer_memoize = load_if_cached
