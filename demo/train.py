"""Trains a small language model on longer and longer sequences, until the card is full."""

import torch
from torch import nn

VOCABULARY = 131072
WIDTH = 2048


class LanguageModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.hidden = nn.Linear(WIDTH, WIDTH, bias=False)
        self.head = nn.Linear(WIDTH, VOCABULARY, bias=False)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        features = self.hidden(self.embedding(tokens)).relu()
        logits = self.head(features)
        return nn.functional.cross_entropy(logits.flatten(0, 1), tokens.flatten())


with torch.device("cuda"):
    model = LanguageModel()
optimizer = torch.optim.AdamW(model.parameters())
for length in (256 << step for step in range(12)):
    tokens = torch.randint(VOCABULARY, (3, length), device="cuda")
    model(tokens).backward()
    optimizer.step()
    optimizer.zero_grad()
