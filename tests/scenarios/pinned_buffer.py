"""A quantiser pins its calibration activations: 7168 MiB, which PyTorch rounds to 8192."""

import torch
from transformers import Qwen2Config, Qwen2ForCausalLM

config = Qwen2Config(
    vocab_size=32000,
    hidden_size=3584,
    intermediate_size=18944,
    num_hidden_layers=1,
    num_attention_heads=28,
    num_key_value_heads=4,
)
with torch.device("cuda"):
    model = Qwen2ForCausalLM(config)

staging = torch.empty(300 << 20, dtype=torch.uint8, pin_memory=True)
shape = (256, 4096, config.hidden_size)
activations = torch.empty(shape, dtype=torch.bfloat16, pin_memory=True)  # fails here
