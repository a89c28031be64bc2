"""Fails early, peaks later, churns through many allocations and failures, and then dies."""

import contextlib
import os
import random

import torch
import witness

MIB = 1 << 20


def take(size):
    return torch.empty(size, dtype=torch.uint8, device="cuda")


def churn(steps):
    for step in range(steps):
        slots[chance.randrange(len(slots))] = take(chance.randrange(1, 3 * MIB))
        if step % 5000 == 0:
            torch.cuda.empty_cache()


def fail(mib):
    with contextlib.suppress(torch.cuda.OutOfMemoryError):
        take(mib * MIB)


chance = random.Random(1)
slots = [None] * 300
witness.watch()
weights = take(100 * MIB)  # lives throughout
churn(2000)
fail(8500)
os.rename("witness.json", "first.json")
churn(30000)
take(5000 * MIB)  # the peak
for extra in range(12):
    churn(10000)
    fail(8501 + extra)
take(8900 * MIB)
