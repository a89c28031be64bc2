"""Trains a small language model on longer and longer sequences, until the card is full."""

import torch
import witness
from torch import nn

VOCABULARY = 65536
WIDTH = 3072


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(WIDTH, 4 * WIDTH, bias=False)
        self.down = nn.Linear(4 * WIDTH, WIDTH, bias=False)

    def forward(self, features):
        hidden = self.up(features).relu()
        return features + self.down(hidden)


class LanguageModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.layers = nn.Sequential(*(Layer() for _ in range(6)))
        self.head = nn.Linear(WIDTH, VOCABULARY, bias=False)

    def forward(self, tokens):
        features = self.layers(self.embedding(tokens))
        logits = self.head(features)
        return nn.functional.cross_entropy(logits.flatten(0, 1), tokens.flatten())


witness.watch()
with torch.device("cuda"):
    model = LanguageModel()
optimizer = torch.optim.AdamW(model.parameters(), foreach=False)
staging = torch.empty(3, 1 << 20, dtype=torch.int64, pin_memory=True)
for length in range(512, 65536, 512):
    tokens = torch.randint(VOCABULARY, (3, length), device="cuda")
    model(tokens).backward()
    optimizer.step()
    optimizer.zero_grad()
