"""Trains a transformer until its trace is long enough, and then runs out of memory.

python replay_job.py events|bytes|compacted|pytorch AMOUNT

`compacted` counts bytes after the first compaction. `pytorch` runs untraced, with PyTorch's own
recorder. It prints its events, and the seconds and CPU seconds from the failing step to the report.
"""

import glob
import os
import random
import struct
import sys
import time

import torch
from torch import nn

WORDS, WIDTH = 8000, 512
mode, amount = sys.argv[1], int(sys.argv[2])
if mode == "pytorch":
    torch.cuda.memory._record_memory_history(max_entries=amount, stacks=sys.argv[3])
with torch.device("cuda"):
    layers = (nn.TransformerEncoderLayer(WIDTH, 8, batch_first=True) for _ in range(8))
    model = nn.Sequential(nn.Embedding(WORDS, WIDTH), *layers, nn.Linear(WIDTH, WORDS))
optimizer = torch.optim.AdamW(model.parameters())


def step(length):
    tokens = torch.randint(WORDS, (8, length), device="cuda")
    nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten()).backward()
    optimizer.step()
    optimizer.zero_grad()


def events():
    figures = torch.cuda.memory_stats()
    return figures["allocation.all.allocated"] + figures["allocation.all.freed"]


def is_long_enough():
    if mode in ("events", "pytorch"):
        return events() >= amount
    with open(glob.glob("oomtrace-out/*/*.oomtrace")[0], "rb") as trace:
        length, compactions = struct.unpack("<16xQ44xI", trace.read(72))
    return length >= amount and (compactions or mode == "bytes")


def clocks():
    return time.monotonic(), sum(os.times()[:4])


lengths = random.Random(1)
while not is_long_enough():
    step(lengths.randrange(200, 500))
start = clocks()
try:
    step(12000)
except torch.OutOfMemoryError:
    if mode == "pytorch":
        torch.cuda.memory._dump_snapshot("snapshot.pickle")
    print(events(), *(now - then for now, then in zip(clocks(), start, strict=True)), flush=True)
    os._exit(1)
