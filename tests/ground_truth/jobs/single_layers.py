"""The plain PyTorch side of Liger-Kernel's memory benchmark: single_layers.py LAYER SIZE

Ten passes forward and backward, with gradients never cleared.
"""

import sys

import torch
import torch.nn.functional as F
from torch import nn

torch.set_default_device("cuda")


def cross_entropy(classes):
    logits = torch.randn(16384, classes, requires_grad=True)
    targets = torch.randint(classes, (16384,))
    return lambda: F.cross_entropy(logits, targets).backward()


def head_and_loss(rows):
    heads = [nn.Linear(4096, 128256, bias=False, dtype=torch.bfloat16) for _ in ("used", "unused")]
    x = torch.randn(rows, 4096, dtype=torch.bfloat16, requires_grad=True)
    targets = torch.randint(128256, (rows,))
    return lambda: F.cross_entropy(heads[0](x), targets).backward()


def llama_mlp(length):
    x = torch.randn(4, length, 4096, dtype=torch.bfloat16, requires_grad=True)
    gate, up, down = (
        nn.Linear(*sizes, bias=False, dtype=torch.bfloat16)
        for sizes in ((4096, 11008), (4096, 11008), (11008, 4096))
    )

    def step():
        y = down(F.silu(gate(x)) * up(x))
        y.backward(torch.randn_like(y), retain_graph=True)

    return step


def layer_norm(width):
    norms = [nn.LayerNorm(width) for _ in ("used", "unused")]
    x = torch.randn(4096, width, requires_grad=True)
    gradient = torch.randn_like(x)
    return lambda: norms[0](x).backward(gradient, retain_graph=True)


LAYERS = {each.__name__: each for each in (cross_entropy, head_and_loss, llama_mlp, layer_norm)}
one_pass = LAYERS[sys.argv[1]](int(sys.argv[2]))
for _ in range(10):
    one_pass()
