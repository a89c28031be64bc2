"""Is killed in the forward pass of its third step, so no Python can name anything."""

import os
import signal

import books
import torch
from torch import nn

torch.cuda.mem_get_info()
model = nn.Sequential(nn.Linear(2048, 4096), nn.GELU(), nn.Linear(4096, 1024), nn.Tanh()).cuda()
optimizer = torch.optim.AdamW(model.parameters())
for step in range(3):
    batch = torch.ones(3000, 2048).cuda()
    loss = model(batch).square().mean()
    if step == 2:
        books.save(model, optimizer)
        os.kill(os.getpid(), signal.SIGKILL)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
