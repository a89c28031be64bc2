"""Fails once in each of several kinds of training, and prints their names in order."""

import concurrent.futures
import gc

import books
import peft
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.testing._internal.distributed.fake_pg import FakeStore
from transformers import LlamaConfig, LlamaForCausalLM


def llama(**changes):
    config = LlamaConfig(
        vocab_size=32000,
        hidden_size=1024,
        intermediate_size=2816,
        num_hidden_layers=4,
        num_attention_heads=16,
        **changes,
    )
    with torch.device("cuda"):
        return LlamaForCausalLM(config)


def stack():
    return nn.Sequential(*(nn.Linear(2048, 2048, device="cuda") for _ in range(3)))


def loss_of(model):
    tokens = torch.randint(32000, (4, 777), device="cuda")
    return model(tokens, labels=tokens, use_cache=False).loss


def trained(model):
    optimizer = torch.optim.AdamW(p for p in model.parameters() if p.requires_grad)
    loss_of(model).backward()
    optimizer.step()
    optimizer.zero_grad()
    return optimizer


def fail_in_forward(model, layer):
    optimizer = trained(model)
    loss_of(model).backward()
    layer.register_forward_hook(books.allow_no_more)
    with books.failing(model, optimizer):
        loss_of(model)


def forward():
    model = llama()
    fail_in_forward(model, model.model.layers[3])


def backward():
    model = llama()
    optimizer = trained(model)
    loss = loss_of(model)
    model.lm_head.weight.register_post_accumulate_grad_hook(books.allow_no_more)
    with books.failing(model, optimizer):
        loss.backward()  # the backward line


def step():
    model = llama()
    optimizer = trained(model)
    loss_of(model).backward()
    books.allow_no_more()
    with books.failing(model, optimizer):
        optimizer.step()


def first_step():
    model = llama()
    optimizer = torch.optim.AdamW(model.parameters())
    loss_of(model).backward()
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + (300 << 20)
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.mem_get_info()[1])
    with books.failing(model, optimizer):
        optimizer.step()


def tied():
    model = llama(tie_word_embeddings=True)
    fail_in_forward(model, model.model.layers[3])


def lora():
    base = llama()
    layer = base.model.layers[3]
    fail_in_forward(peft.get_peft_model(base, peft.LoraConfig(target_modules=["q_proj"])), layer)


def checkpointed():
    model = llama()
    model.activation_checkpointing_enable()
    optimizer = trained(model.train())
    loss = loss_of(model)
    calls = []
    model.model.layers[0].register_forward_pre_hook(lambda *_: calls.append("recomputed"))
    model.model.layers[2].mlp.register_forward_pre_hook(books.ask_too_much)
    with books.failing(model, optimizer):
        loss.backward()  # the recomputing line
    assert calls == []


def ddp():
    dist.init_process_group("gloo", rank=0, world_size=1, store=dist.HashStore())
    inner = llama()
    fail_in_forward(nn.parallel.DistributedDataParallel(inner), inner.model.layers[3])
    dist.destroy_process_group()
    # Sharding needs a second rank, which only pretends to answer.
    dist.init_process_group("fake", rank=0, world_size=2, store=FakeStore())


def pool_thread():
    model = llama()

    def work():
        scratch = torch.empty(77, 1 << 20, device="cuda")
        books.ask_too_much(scratch)

    waiting = torch.empty(78, 1 << 20, device="cuda")
    with concurrent.futures.ThreadPoolExecutor(2) as pool, books.failing(model):
        pool.submit(work).result()
    return waiting


class PackedLinear(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("qweight", torch.zeros(512, 4096, dtype=torch.int32))
        self.register_buffer("scales", torch.zeros(32, 4096, dtype=torch.float16))


def quantised():
    model = nn.ModuleDict({"packed": PackedLinear(), "norm": nn.BatchNorm1d(64)})
    model.register_buffer("mask", torch.zeros(1024, 1024, dtype=torch.uint8))
    with books.failing(model.cuda()):
        books.ask_too_much()


def fail_inside(model, layer):
    optimizer = torch.optim.AdamW(model.parameters())
    model(torch.ones(512, 2048, device="cuda")).sum().backward()
    optimizer.step()

    def save_and_fail(*_):
        books.save(model, optimizer)
        books.ask_too_much()

    layer.register_forward_pre_hook(save_and_fail)
    try:
        model(torch.ones(512, 2048, device="cuda"))
    except torch.OutOfMemoryError:
        return


def fsdp():
    inner = stack()
    fail_inside(FullyShardedDataParallel(inner), inner[2])


def fsdp2():
    model = stack()
    for layer in [*model, model]:
        fully_shard(layer)
    fail_inside(model, model[2])


def flat_buffer():
    model = stack()
    flat = torch.empty(sum(p.numel() for p in model.parameters()), device="cuda")
    start = 0
    for parameter in model.parameters():
        parameter.data = flat[start : start + parameter.numel()].view_as(parameter)
        start += parameter.numel()
    del flat, parameter
    fail_inside(model, model[2])


def compiled():
    model = torch.compile(stack(), backend="aot_eager")
    optimizer = torch.optim.AdamW(model.parameters())
    rows = torch.ones(1 << 14, 2048, device="cuda")
    model(rows).sum().backward()
    optimizer.step()
    kept = model(rows)
    books.allow_no_more()
    with books.failing(model, optimizer):
        model(rows)
    return kept


torch.cuda.mem_get_info()
cases = [forward, backward, step, first_step, tied, lora, checkpointed, ddp, pool_thread]
for case in [*cases, quantised, flat_buffer, compiled, fsdp2, fsdp]:
    case()
    print(case.__name__, flush=True)
    gc.collect()
    torch.cuda.empty_cache()
