"""Lets a rename work where only the sandbox makes it cross from one file system to another.

An overlay of a user who is not root cannot rename a folder that was there before, and one real
file system may be several overlays.
"""

from __future__ import annotations

import errno
import os
from typing import Any

from oomtrace_fit.guards.patching import Function


def _move_by_copying(source: str, target: str) -> None:
    import shutil

    if os.path.isdir(source) and not os.path.islink(source):
        if os.path.lexists(target):
            os.rmdir(target)
        shutil.copytree(source, target, symlinks=True)
        shutil.rmtree(source)
    else:
        if os.path.lexists(target):
            os.unlink(target)
        shutil.copy2(source, target, follow_symlinks=False)
        os.unlink(source)


class _Rename:
    """Not a function, since an old pathlib keeps it in a class and expects no `self`."""

    def __init__(self, real: Function) -> None:
        self._real = real
        self.__name__ = real.__name__

    def __call__(self, src: Any, dst: Any, **folders: Any) -> None:
        try:
            self._real(src, dst, **folders)
        except OSError as error:
            if error.errno != errno.EXDEV or folders:
                raise
            _move_by_copying(os.fsdecode(src), os.fsdecode(dst))

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.__name__,)


def _named(name: str) -> Any:
    return getattr(os, name)


def install() -> None:
    if "OOMTRACE_FIT_WARDEN" in os.environ:
        for name in ("rename", "replace"):
            rename = _Rename(getattr(os, name))
            if getattr(os, name) in os.supports_dir_fd:
                os.supports_dir_fd.add(rename)
            setattr(os, name, rename)
