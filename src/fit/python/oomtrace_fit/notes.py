"""What a dry run's processes tell oomtrace-fit. docs/internals/fit.md has the format."""

from __future__ import annotations

import json
import os
import sys
from types import FrameType

_OWN_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
_PYTHONS_FOLDER = os.path.dirname(os.__file__) + os.sep


def write(kind: str, **fields: object) -> None:
    path = os.environ.get("OOMTRACE_FIT_NOTES")
    if not path:
        return
    line = json.dumps({"kind": kind, "pid": os.getpid(), **fields}) + "\n"
    # One write to a file that is open for appending keeps the lines of several processes apart.
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
    try:
        os.write(descriptor, line.encode())
    finally:
        os.close(descriptor)


def _is_plumbing(file: str) -> bool:
    is_pythons = file.startswith(_PYTHONS_FOLDER) and "-packages/" not in file
    return is_pythons or file.startswith((_OWN_FOLDER, "<frozen")) or "-packages/torch/" in file


def place() -> dict[str, object]:
    """The `file` and `line` of the nearest caller outside oomtrace, Python and PyTorch."""
    frame: FrameType | None = sys._getframe(1)
    while frame and _is_plumbing(frame.f_code.co_filename):
        frame = frame.f_back
    return {"file": frame.f_code.co_filename, "line": frame.f_lineno} if frame else {}
