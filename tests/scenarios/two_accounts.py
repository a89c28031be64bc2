"""Trains on two cards and two streams until it fails, and has PyTorch take its own snapshot."""

import pickle
from pathlib import Path

import settling  # noqa: F401
import torch

MIB = 1 << 20


def save(*_):
    Path("own.pickle").write_bytes(pickle.dumps(torch.cuda.memory._snapshot()))


def take(mib, device=0):
    return torch.empty(mib * MIB, dtype=torch.uint8, device=device)


torch.cuda.mem_get_info()
torch.cuda.memory._record_memory_history(stacks="python")
torch._C._cuda_attach_out_of_memory_observer(save)

with torch.device("cuda"):
    model = torch.nn.Sequential(
        torch.nn.Linear(700, 3000), torch.nn.GELU(), torch.nn.Linear(3000, 11)
    )
optimizer = torch.optim.AdamW(model.parameters())
with torch.cuda.stream(torch.cuda.Stream()):
    aside = [take(size) for size in (1, 3, 30)]
elsewhere = [take(size, device=1) for size in (50, 200, 7)]
del elsewhere[1]

for rows in (100, 5000, 33, 20000):
    model(torch.empty(rows, 700, device="cuda")).sum().backward()
    optimizer.step()
    if rows == 33:
        torch.cuda.empty_cache()
take(9000)  # fails here
