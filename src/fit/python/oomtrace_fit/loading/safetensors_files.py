"""Saves a safetensors file with holes where its large tensors have no content."""

from __future__ import annotations

import functools
import json
import os
import struct
from typing import Any

import torch

from oomtrace_fit.values import compute
from oomtrace_fit.values.store import SMALL, bytes_of


def _is_hole(tensor: Any) -> bool:
    return bytes_of(tensor) > SMALL and compute.known(tensor)[0] is None


def _write(path: Any, tensors: dict[str, Any], metadata: Any, type_names: dict[Any, str]) -> None:
    header: dict[str, Any] = {"__metadata__": metadata} if metadata else {}
    # The widest types come first, so that each tensor is aligned.
    ordered = sorted(tensors.items(), key=lambda item: -item[1].element_size())
    end = 0
    for name, tensor in ordered:
        start, end = end, end + bytes_of(tensor)
        dtype = type_names[tensor.dtype]
        header[name] = {"dtype": dtype, "shape": list(tensor.shape), "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    unfinished = f"{os.fspath(path)}.{os.getpid()}"  # the old file may still be mapped
    with open(unfinished, "wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for _, tensor in ordered:
            if _is_hole(tensor):
                file.seek(bytes_of(tensor), os.SEEK_CUR)
            elif tensor.numel():
                file.write(tensor.detach().cpu().reshape(-1).view(torch.uint8).numpy())
        file.truncate()
    os.replace(unfinished, path)


def install(module: Any) -> None:
    save_file = module.save_file
    type_names = {dtype: name for name, dtype in module._TYPES.items()}

    def is_plain(tensor: Any) -> bool:
        is_tensor = type(tensor) in (torch.Tensor, torch.nn.Parameter) and not tensor.is_meta
        is_dense = is_tensor and tensor.layout == torch.strided and tensor.is_contiguous()
        return is_dense and tensor.dtype in type_names

    @functools.wraps(save_file)
    def save_with_holes(tensors: Any, filename: Any, metadata: Any = None) -> None:
        """What safetensors would refuse is left to it, so that the program gets its error."""
        is_valid = isinstance(tensors, dict) and all(map(is_plain, tensors.values()))
        is_valid = is_valid and all(len(n) == 1 for n in module._find_shared_tensors(tensors))
        if is_valid and any(map(_is_hole, tensors.values())):
            _write(filename, tensors, metadata, type_names)
        else:
            save_file(tensors, filename, metadata)

    module.save_file = save_with_holes
