"""The GPT-2 of LLMs-from-scratch, trained on 8 x 1024 tokens: handwritten_gpt.py [CHANGE]...

The changes are those of its README: bfloat16, native (norm and GELU), and sdpa.
"""

import math
import sys

import torch
import torch.nn.functional as F
from torch import nn

CHANGES = sys.argv[1:]
BATCH, LENGTH, WIDTH, HEADS, VOCABULARY = 8, 1024, 768, 12, 50257


def dropped(x):
    return F.dropout(x, 0.1, training=torch.is_grad_enabled())


def gelu(x):
    if "native" in CHANGES:
        return F.gelu(x, approximate="tanh")
    return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


class Norm(nn.LayerNorm):
    def forward(self, x):
        if "native" in CHANGES:
            return super().forward(x)
        mean, variance = x.mean(-1, keepdim=True), x.var(-1, keepdim=True, correction=0)
        return self.weight * ((x - mean) / (variance + self.eps).sqrt()) + self.bias


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        parts = 1 if "sdpa" in CHANGES else 3
        self.inward = nn.ModuleList(
            nn.Linear(WIDTH, 3 * WIDTH // parts, False) for _ in range(parts)
        )
        self.outward = nn.Linear(WIDTH, WIDTH)
        self.register_buffer("future", None if CHANGES else torch.ones(LENGTH, LENGTH).triu(1))

    def forward(self, x):
        query, key, value = (
            part.unflatten(-1, (HEADS, -1)).transpose(1, 2)
            for layer in self.inward
            for part in (layer(x).chunk(3, -1) if "sdpa" in CHANGES else [layer(x)])
        )
        if "sdpa" in CHANGES:
            rate = 0.1 * torch.is_grad_enabled()
            mixed = F.scaled_dot_product_attention(query, key, value, None, rate, is_causal=True)
        else:
            future = torch.ones(LENGTH, LENGTH).triu(1) if self.future is None else self.future
            scores = (query @ key.mT).masked_fill_(future.bool(), -math.inf)
            mixed = dropped((scores / 8).softmax(-1)) @ value
        return self.outward(mixed.transpose(1, 2).flatten(2))


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention, self.norms = Attention(), nn.ModuleList([Norm(WIDTH), Norm(WIDTH)])
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x):
        x = x + dropped(self.attention(self.norms[0](x)))
        return x + dropped(self.down(gelu(self.up(self.norms[1](x)))))


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(LENGTH, WIDTH)
        self.body = nn.Sequential(*(Block() for _ in range(12)), Norm(WIDTH))
        self.head = nn.Linear(WIDTH, VOCABULARY, bias=False)

    def forward(self, tokens):
        x = dropped(self.words(tokens) + self.places(torch.arange(LENGTH)))
        return self.head(self.body(x))


def loss_of_a_batch():
    tokens, targets = (torch.randint(VOCABULARY, (BATCH, LENGTH)) for _ in range(2))
    logits = model(tokens)
    return F.cross_entropy(logits.flatten(0, 1), targets.flatten())


with torch.device("meta"):
    model = Model().to(torch.bfloat16 if "bfloat16" in CHANGES else torch.float)
model.to_empty(device="cuda")
optimizer = torch.optim.AdamW(model.parameters(), fused=bool(CHANGES) or None)
for step in range(3):
    optimizer.zero_grad()
    with torch.device("cuda"):
        loss = loss_of_a_batch()
    loss.backward()
    optimizer.step()
    if step == 0:
        with torch.no_grad(), torch.device("cuda"):
            loss_of_a_batch()
