"""Prints the graphs that torch.compile makes of a function and of a module, and a loop's steps."""

import json
import sys

import torch
from torch import nn

graphs = []


def backend(graph, inputs):
    graphs.append([node.name for node in graph.graph.nodes if node.op != "placeholder"])
    return graph.forward


model = nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 8)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
batch = torch.empty(4, 8, device="cuda")
model(batch)
loss_of = torch.compile(lambda inputs: model(inputs).sum(), backend=backend, fullgraph=True)
compiled = torch.compile(model, backend=backend, fullgraph=True)
if "oomtrace_fit" in sys.modules:
    sys.modules["oomtrace_fit.stages.pace"].SOON_SECONDS = 0
steps = 0
for _ in range(20):
    (loss_of(batch) + compiled(batch).sum()).backward()
    optimizer.step()
    steps += 1
print(json.dumps({"graphs": graphs, "steps": steps}))
