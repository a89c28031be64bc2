"""Writes a doubt for each place where a made-up value mattered."""

from __future__ import annotations

import sys
from types import FrameType

from oomtrace_fit import notes

_HARMLESS_FILES = ("/torch/_tensor_str.py", "/torch/nn/modules/_functions.py")
"""Printing, and SyncBatchNorm's mask of the ranks that have samples."""

_written: set[object] = set()


def _is_harmless() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_code.co_filename.endswith(_HARMLESS_FILES):
            return True
        frame = frame.f_back
    return False


def write(
    text: str, grave: bool = False, at_stake: int = 0, place: dict[str, object] | None = None
) -> None:
    place = place or notes.place()
    key = *place.values(), grave
    # A backward pass has no place, and repeats what the forward pass was doubted for.
    if key in _written or not (place or grave) or _is_harmless():
        return
    _written.add(key)
    notes.write("doubt", text=text, grave=grave, **place, **{"bytes": at_stake} if at_stake else {})
