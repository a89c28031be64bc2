"""Survives two failures on an 8 GiB card, and then allocates from a new place."""

import contextlib

import settling  # noqa: F401
import torch

model = torch.nn.Linear(1024, 1024 * 1024, bias=False, device="cuda")
batch = torch.empty(2048, 1024, device="cuda")
with contextlib.suppress(torch.cuda.OutOfMemoryError):
    model(batch)  # fails in forward
loss = model(batch[:1]).sum()
with contextlib.suppress(torch.cuda.OutOfMemoryError):
    loss.backward()  # fails in backward
kept = torch.softmax(batch, 1)
