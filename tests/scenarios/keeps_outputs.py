"""Trains with the batch size that it is given, and keeps every output."""

import json
import sys
import time
from pathlib import Path

import settling  # noqa: F401
import torch


def remember(outputs, output):
    outputs.append(output.detach().clone())  # leaks here


with torch.device("cuda"):
    model = torch.nn.Sequential(
        torch.nn.Linear(1024, 4096), torch.nn.ReLU(), torch.nn.Linear(4096, 512)
    )
optimizer = torch.optim.AdamW(model.parameters())
batch = torch.empty(int(sys.argv[1]), 1024, device="cuda")  # the batch
outputs, steps = [], []
for _ in range(6):
    output = model(batch)
    output.sum().backward()
    optimizer.step()
    optimizer.zero_grad()
    remember(outputs, output)
    time.sleep(0.01)
    steps.append({"time": time.time(), "allocated": torch.cuda.memory_allocated()})
    time.sleep(0.01)
account = {"steps": steps, "peak": torch.cuda.max_memory_allocated()}
Path("witness.json").write_text(json.dumps(account))
