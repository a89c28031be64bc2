"""Fine-tuning jobs of ordinary sizes, for tests/bench/fit.py. The argument names one."""

import os
import sys
import time

import torch
import torch.distributed as dist
from peft import LoraConfig, get_peft_model
from torch.distributed.fsdp import fully_shard
from transformers import AutoModelForCausalLM, LlamaConfig, Trainer, TrainingArguments
from transformers.models.llama import modeling_llama

SHAPES = {"1b": (2048, 8192, 16, 32), "8b": (4096, 14336, 32, 32), "70b": (8192, 28672, 80, 64)}


def llama(size):
    hidden, intermediate, layers, heads = SHAPES[size]
    config = LlamaConfig(
        vocab_size=128256,
        hidden_size=hidden,
        intermediate_size=intermediate,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        num_key_value_heads=8,
    )
    with torch.device("cuda"):
        return AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)


def lora(size, length="1024", pause_seconds="0"):
    model = get_peft_model(llama(size), LoraConfig(r=16, target_modules="all-linear"))
    model.register_forward_pre_hook(lambda *_: time.sleep(float(pause_seconds)))
    samples = [{"input_ids": row, "labels": row} for row in torch.randint(999, (2048, int(length)))]
    arguments = TrainingArguments(
        "out", per_device_train_batch_size=1, bf16=True, max_steps=10_000, disable_tqdm=True
    )
    Trainer(model, arguments, train_dataset=samples).train()


def sharded(size):
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl")
    model = llama(size)
    for module in model.modules():
        if isinstance(module, modeling_llama.LlamaDecoderLayer):
            fully_shard(module)
    optimizer = torch.optim.AdamW(fully_shard(model).parameters())
    for _ in range(3):
        tokens = torch.randint(999, (1, 2048)).cuda()
        model(tokens, labels=tokens).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    dist.destroy_process_group()


if __name__ == "__main__":
    print("imported at", time.monotonic(), file=sys.stderr)
    globals()[sys.argv[1]](*sys.argv[2:])
