"""Trains a small transformer on ever larger batches. The argument limits the number of steps."""

import itertools
import sys

import torch
import witness
from transformers import LlamaConfig, LlamaForCausalLM

config = LlamaConfig(
    vocab_size=32000,
    hidden_size=1024,
    intermediate_size=2816,
    num_hidden_layers=4,
    num_attention_heads=16,
)
witness.watch()
with torch.device("cuda"):
    model = LlamaForCausalLM(config)
optimizer = torch.optim.AdamW(model.parameters())

for step in itertools.islice(itertools.count(), int(sys.argv[1]) if sys.argv[1:] else None):
    tokens = torch.randint(config.vocab_size, (round(1.5**step), 777), device="cuda")
    model(tokens, labels=tokens, use_cache=False).loss.backward()  # fails here
    optimizer.step()
    optimizer.zero_grad()
witness.save()
