"""Ends straight after a backward pass, while autograd's thread still has tensors to free."""

import os
import sys
import time

import torch


class SlowEnding:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)  # lets autograd's thread run while Python ends


def give_way(_gradient):
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))


os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
for _ in range(8):
    child = os.fork()
    if child == 0:
        ending = SlowEnding()
        leaf = torch.ones(2, 8, 64, 64, device="cuda", requires_grad=True)
        leaf.register_hook(give_way)
        output = (leaf * 2).sin()
        for _ in range(2):
            torch.autograd.grad(output, leaf, torch.ones_like(output), retain_graph=True)
        sys.exit()
    print(os.waitpid(child, 0)[1], flush=True)
