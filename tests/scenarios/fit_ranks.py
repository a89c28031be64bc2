"""Two ranks in step, of which only one finds the loop steady at first. Prints each one's steps."""

import datetime
import os

import torch
import torch._dynamo  # every optimizer imports it, slowly
from oomtrace_fit.stages import pace
from torch import distributed

pace.SOON_SECONDS = 0
child = os.fork()
rank = int(child != 0)
distributed.init_process_group(
    "gloo",
    f"file://{os.getcwd()}/store",
    datetime.timedelta(seconds=100),
    world_size=2,
    rank=rank,
)
model = torch.nn.Linear(64, 64, device="cuda")
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
kept, steps = [], torch.zeros(1)
for _ in range(100_000):
    model(torch.empty(8, 64, device="cuda")).sum().backward()
    optimizer.step()
    if rank and len(kept) < 4:
        kept.append(torch.empty(1 << 20, device="cuda"))
    one = torch.ones(1)
    distributed.all_reduce(one)
    steps += one / 2
print(int(steps), flush=True)
distributed.barrier()
if child:
    os.waitpid(child, 0)
