"""A few steps of ordinary work, and then a failure. The argument names one.

Their sizes are the same on every card, so that archives can be compared.
"""

import importlib
import importlib.util
import itertools
import os
import sys

import nets
import torch
import witness
from libcuda import IS_SIMULATED
from notes import note
from torch import nn
from torch_parts import fail, what_triton_lacks

STEPS = 4


def has(package):
    return importlib.util.find_spec(package) is not None


def imports():
    release = tuple(map(int, torch.__version__.split(".")[:2]))
    assert release >= (2, 11), "the checks need PyTorch 2.11 or later"
    assert torch.cuda.is_available(), "this PyTorch cannot use the card"
    note(torch=torch.__version__, cuda=torch.version.cuda, cudnn=torch.backends.cudnn.version())
    importlib.import_module("torch._dynamo")
    if has("transformers"):
        importlib.import_module("transformers.models.llama.modeling_llama")


def size_of(tensors):
    return sum(tensor.nbytes for tensor in tensors if tensor.is_cuda)


def finish(model):
    torch.cuda.synchronize()
    note(
        parameter=size_of(model.parameters()),
        peak=torch.cuda.max_memory_allocated(),
        peak_reserved=torch.cuda.max_memory_reserved(),
    )
    fail()


def train(model, optimizer, loss_of):
    for _ in range(STEPS):
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.float16):
            loss = loss_of()
        loss.backward()
        optimizer.step()
    note(
        gradient=size_of(parameter.grad for parameter in model.parameters()),
        optimizer=size_of(t for state in optimizer.state.values() for t in state.values()),
    )
    finish(model)


def llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=8192,
        hidden_size=1024,
        intermediate_size=2816,
        num_hidden_layers=4,
        num_attention_heads=16,
    )
    with torch.device("cuda"):
        return LlamaForCausalLM(config)


def transformer():
    tokens = torch.randint(1000, (4, 512)).cuda()
    if has("transformers"):
        note(model="transformers' Llama")
        model = llama()
        optimizer = torch.optim.AdamW(model.parameters())
        train(model, optimizer, lambda: model(tokens, labels=tokens, use_cache=False).loss)
    else:
        note(model="a plain transformer, for want of transformers")
        model = nets.language_model()
        train(model, torch.optim.AdamW(model.parameters()), lambda: model(tokens))


def plain_cnn():
    widths = [3, 64, 128, 256, 512, 1024]
    stages = (
        nn.Sequential(nn.Conv2d(a, b, 3, stride=2, padding=1), nn.BatchNorm2d(b), nn.ReLU())
        for a, b in itertools.pairwise(widths)
    )
    return nn.Sequential(*stages, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(1024, 1000))


def cnn():
    if has("torchvision"):
        note(model="torchvision's ResNet-50")
        model = importlib.import_module("torchvision.models").resnet50().cuda()
    else:
        note(model="a plain CNN, for want of torchvision")
        model = plain_cnn().cuda()
    note(cudnn=torch.backends.cudnn.enabled)
    images, labels = torch.randn(16, 3, 224, 224).cuda(), torch.randint(1000, (16,)).cuda()
    optimizer = torch.optim.SGD(model.parameters(), momentum=0.9)
    train(model, optimizer, lambda: nn.functional.cross_entropy(model(images), labels))


def compiled():
    # Inductor is slow, so on the simulator only compare_fit.py asks for it.
    is_spared = IS_SIMULATED and "SIMULATE_INDUCTOR" not in os.environ
    lacks = "a real card" if is_spared else what_triton_lacks() if has("triton") else "Triton"
    note(model=f"aot_eager, for want of {lacks}" if lacks else "Inductor")
    model, tokens = nets.language_model(depth=1), torch.randint(1000, (4, 512)).cuda()
    step = torch.compile(model, backend="aot_eager" if lacks else "inductor", fullgraph=True)
    train(model, torch.optim.AdamW(model.parameters()), lambda: step(tokens))


def generate():
    model, prompts, calls = llama().half().eval(), torch.randint(3, 1000, (8, 128)).cuda(), []

    def finish_with_the_cache_alive(*_):
        calls.append(None)
        note(model=f"transformers' Llama, over {len(calls)} token(s)")
        if len(calls) == 32:
            finish(model)

    model.register_forward_hook(finish_with_the_cache_alive)
    model.generate(prompts, max_new_tokens=32, min_new_tokens=32, do_sample=False, pad_token_id=0)
    finish(model)  # a simulated card's meaningless values can end it early


if __name__ == "__main__":
    witness.watch()
    globals()[sys.argv[1]]()
