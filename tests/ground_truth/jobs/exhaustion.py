"""Three ways to fill a card, from the ml-engineering handbook: exhaustion.py WAY"""

import sys

import torch


def arithmetic(count):
    kept.append(torch.ones(count, device="cuda", requires_grad=True))
    kept.append(kept[-1] / 2)
    kept.append(kept[-1] + 10)
    kept.append(kept[-1] * 2)


def pile():
    while True:
        kept.append(torch.empty(1 << 28, device="cuda"))


def backward():
    arithmetic(10 * 10**9)
    kept[-1].sum().backward()


kept = []
try:
    {"forward": lambda: arithmetic(15 * 10**9), "backward": backward, "pile": pile}[sys.argv[1]]()
except torch.OutOfMemoryError:
    print("allocated at the failure:", torch.cuda.memory_allocated(), flush=True)
