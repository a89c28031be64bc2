"""Saves PyTorch's own account of its memory at each OOM, for a test to compare with the trace."""

import json
from pathlib import Path

import settling  # noqa: F401
import torch


def watch():
    torch.cuda.mem_get_info()  # makes the context
    torch._C._cuda_attach_out_of_memory_observer(lambda device, *_: save(device))


def save(device=0):
    segments = [s for s in torch.cuda.memory_snapshot() if s["device"] == device]
    for segment in segments:  # PyTorch 2.0 gives no address for a block
        address = segment["address"]
        for block in segment["blocks"]:
            address = block.setdefault("address", address) + block["size"]
    account = {
        "allocated": torch.cuda.memory_allocated(device),
        "reserved": torch.cuda.memory_reserved(device),
        "peak": torch.cuda.max_memory_allocated(device),
        "free": torch.cuda.mem_get_info(device)[0],
        "segments": [
            {
                "stream": segment["stream"],
                "blocks": [
                    {key: block[key] for key in ("address", "size", "requested_size", "state")}
                    for block in segment["blocks"]
                ],
            }
            for segment in segments
        ],
    }
    Path("witness.json").write_text(json.dumps(account))
