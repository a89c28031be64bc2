"""Qwen3-8B in bfloat16 reads 9 tokens and makes 2."""

import torch
from transformers import AutoModelForCausalLM, Qwen3Config

config = Qwen3Config(
    vocab_size=151936,
    hidden_size=4096,
    intermediate_size=12288,
    num_hidden_layers=36,
    num_attention_heads=32,
    num_key_value_heads=8,
)
with torch.device("cuda"):
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
model.generate(torch.arange(100, 109)[None].cuda(), max_new_tokens=2, do_sample=False)
