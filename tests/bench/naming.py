"""Times naming on heaps of a million objects, against a full collection of the same heap."""

import gc
import os
import struct
import time
from pathlib import Path

import torch

START, END = 47, 49


class Sample:
    def __init__(self, number):
        self.number, self.tags = number, [number]


def number_at(content, at):
    value = shift = 0
    while content[at] & 0x80:
        value, shift, at = value | (content[at] & 0x7F) << shift, shift + 7, at + 1
    return value | content[at] << shift, at + 1


def last_naming():
    """Its seconds and its shortfall, from the trace's own clock."""
    (path,) = Path(os.environ["OOMTRACE_DIR"]).glob("*/*.oomtrace")
    content = path.read_bytes()
    at, end = struct.unpack_from("<IQ", content, 12)
    now, times, shortfall = 0, {}, b""
    while at < end:
        kind = content[at]
        elapsed, at = number_at(content, at + 1)
        length, at = number_at(content, at)
        times[kind] = now = now + elapsed
        shortfall = content[at + 1 : at + length] if kind == END else shortfall
        at += length
    return (times[END] - times[START]) / 1e6, shortfall.decode() or "complete"


def measure(title):
    start = time.perf_counter()
    gc.collect()
    collection = time.perf_counter() - start
    try:
        torch.empty(1 << 40, device="cuda")
    except torch.OutOfMemoryError:
        seconds, shortfall = last_naming()
    print(
        f"{title}: {len(gc.get_objects()):,} objects named in {seconds:.2f} s, "
        f"{seconds / collection:.1f}x a full collection ({shortfall})"
    )


torch.cuda.mem_get_info()
model = torch.nn.Sequential(*(torch.nn.Linear(64, 64, device="cuda") for _ in range(500)))
samples = [Sample(number) for number in range(500_000)]
samples[-1].tags.append(torch.empty(1 << 20, device="cuda"))
measure("1,000 parameters")
kept = [torch.empty(128, device="cuda") for _ in range(20_000)]
measure("and 20,000 more tensors")
