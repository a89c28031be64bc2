"""`torch.save` leaves holes for hollow tensors, and `torch.load` maps a large file."""

from __future__ import annotations

import functools
import os
import zipfile
from typing import Any

import torch

from oomtrace_fit.values import host

_SMALLEST_MAPPED = 256 << 20

_mapped: set[str] = set()


class _ArchiveWithHoles:
    def __init__(self, archive: Any) -> None:
        self._archive = archive

    def __getattr__(self, name: str) -> Any:
        return getattr(self._archive, name)

    def write_record(self, name: str, data: Any, size: int) -> None:
        if isinstance(data, torch.UntypedStorage) and host.is_hollow(data._cdata):
            self._archive.write_record_metadata(name, size)
        else:
            self._archive.write_record(name, data, size)


def _path_of(file: Any) -> str | None:
    return os.path.realpath(file) if isinstance(file, (str, os.PathLike)) else None


def _leave_holes() -> None:
    write_archive = torch.serialization._save

    @functools.wraps(write_archive)
    def write_with_holes(obj: Any, archive: Any, *args: Any, **kwargs: Any) -> None:
        write_archive(obj, _ArchiveWithHoles(archive), *args, **kwargs)

    if hasattr(torch._C.PyTorchFileWriter, "write_record_metadata"):  # from PyTorch 2.5
        torch.serialization._save = write_with_holes


def _map_large_files() -> None:
    load, save = torch.load, torch.save

    @functools.wraps(load)
    def load_mapped(f: Any, *args: Any, **kwargs: Any) -> Any:
        path = _path_of(f)
        is_large = path and os.path.isfile(path) and os.path.getsize(path) >= _SMALLEST_MAPPED
        if path and is_large and not kwargs.get("mmap") and zipfile.is_zipfile(path):
            _mapped.add(path)
            return load(os.fspath(f), *args, **{**kwargs, "mmap": True})
        return load(f, *args, **kwargs)

    @functools.wraps(save)
    def save_anew(obj: Any, f: Any, *args: Any, **kwargs: Any) -> None:
        path = _path_of(f)
        if path in _mapped and os.path.exists(path):  # its tensors would die with its pages
            os.unlink(path)
        save(obj, f, *args, **kwargs)

    torch.load, torch.save = load_mapped, save_anew


def install() -> None:
    _leave_holes()
    _map_large_files()
