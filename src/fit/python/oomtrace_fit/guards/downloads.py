"""Tells the sandbox which files are downloads, with a stamp that shows any later change."""

from __future__ import annotations

import os
from typing import Any

from oomtrace_fit.guards import journal
from oomtrace_fit.guards.patching import Function, by_name, replace

# Each downloader, with its parameters for the address and the file.
DOWNLOADERS = [
    (
        "huggingface_hub.file_download:_download_to_tmp_and_move",
        "url_to_download",
        "destination_path",
    ),
    ("torch.hub:download_url_to_file", "url", "dst"),
    ("torchvision.datasets.utils:_urlretrieve", "url", "filename"),
    ("urllib.request:urlretrieve", "url", "filename"),
]


def _stamp(file: str) -> str | None:
    if not os.path.isfile(file):
        return None
    status = os.stat(file)
    return f"{status.st_size}@{status.st_mtime_ns}"


def _watch(address_parameter: str, file_parameter: str) -> Function:
    def guard(real: Function, /, *arguments: Any, **keywords: Any) -> Any:
        given = by_name(real, arguments, keywords)
        is_remote = str(given.get(address_parameter)).startswith(("http:", "https:", "ftp:"))
        if not is_remote or not given.get(file_parameter):
            return real(*arguments, **keywords)
        file = os.path.expanduser(os.fsdecode(given[file_parameter]))
        before = _stamp(file)
        result = real(*arguments, **keywords)
        after = _stamp(file)
        if after and after != before:
            journal.write("download", after, os.path.realpath(file))
        return result

    return guard


def install() -> None:
    for place, address_parameter, file_parameter in DOWNLOADERS:
        replace(place, _watch(address_parameter, file_parameter))
