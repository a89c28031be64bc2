"""Trains a dense model, and prints its peaks and its number of allocations."""

import json

import torch
from transformers import AutoModelForCausalLM, LlamaConfig

config = LlamaConfig(
    hidden_size=512, intermediate_size=2048, num_hidden_layers=2, num_attention_heads=8
)
with torch.device("cuda"):
    model = AutoModelForCausalLM.from_config(config)
optimizer = torch.optim.AdamW(model.parameters())
tokens = torch.randint(1000, (4, 512)).cuda()
for _ in range(2):
    for _ in range(2):
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(input_ids=tokens, labels=tokens).loss
        loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
    optimizer.step()
    optimizer.zero_grad()
figures = ("allocated_bytes.all.peak", "reserved_bytes.all.peak", "allocation.all.allocated")
print(json.dumps({name: torch.cuda.memory_stats()[name] for name in figures}))
