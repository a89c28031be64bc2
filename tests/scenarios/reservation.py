"""Programs that set much of the card aside in advance, and some that only seem to."""

import os

import torch
from knobs import run_case
from library import library_takes
from linear import mlp, train_step
from nets import MIB, take
from torch import nn


def beside_a_framework(library, share=0.75, batch=30000, memory_fraction=None):
    """An input pipeline in JAX or TensorFlow takes its share before PyTorch trains."""
    setting = os.environ.get("XLA_CLIENT_MEM_FRACTION", memory_fraction)
    total = torch.cuda.mem_get_info()[1]
    on_demand = (
        os.environ.get("XLA_PYTHON_CLIENT_PREALLOCATE") == "false"
        or os.environ.get("TF_FORCE_GPU_ALLOW_GROWTH") == "true"
    )
    library_takes(library, 64 if on_demand else int(total * float(setting or share)) // MIB)
    train_step(mlp(6, 4096), batch)


def framework_that_grows(library):
    torch.cuda.mem_get_info()  # makes the context
    for mib in (512, 1024, 2048, 4096):
        library_takes(library, mib)
    take(400)


def allocate_kv_cache(layers, bytes_each):
    return [torch.zeros(bytes_each, dtype=torch.int8, device="cuda") for _ in range(layers)]


def make_buffers(layers, bytes_each):
    shape = (bytes_each // 2 // (8 * 128 * 2), 8, 128)
    keys = [torch.empty(shape, dtype=torch.float16, device="cuda") for _ in range(layers)]
    values = [torch.empty(shape, dtype=torch.float16, device="cuda") for _ in range(layers)]
    return keys, values


@torch.no_grad()
def server(maker="allocate_kv_cache", layers=16, width=8192, memory_fraction=0.95):
    """As vLLM starts: weights, a trial run, a cache up to the fraction, graphs, then requests."""
    model = mlp(layers, width)
    total = torch.cuda.mem_get_info()[1]
    tokens = total // 50 // (4 * width)
    model(torch.empty(tokens // 2, width, device="cuda"))
    torch.cuda.empty_cache()
    outside = total - torch.cuda.mem_get_info()[0] - torch.cuda.memory_reserved()
    spare = int(total * memory_fraction) - torch.cuda.max_memory_allocated() - outside
    cache = globals()[maker](layers, spare // layers)

    graphs, pool = [], torch.cuda.graph_pool_handle()
    for size in (tokens // 2, tokens // 4):
        graphs.append(torch.cuda.CUDAGraph())
        with torch.cuda.graph(graphs[-1], pool=pool):
            model(torch.empty(size, width, device="cuda"))
    hidden = model(torch.empty(tokens // 2, width, device="cuda"))
    logits = torch.empty(tokens, 2 * width, device="cuda")
    return cache, hidden, logits.softmax(-1)


def equal_blocks(kind):
    """Rows of equal blocks that fill an 8 GiB card, none of them a reservation."""
    model = mlp(2, 4096)
    train_step(model, 8000)
    torch.cuda.empty_cache()
    shape = (8, 2048, 4096)
    if kind == "weights":
        kept = mlp(28, 8192)
    elif kind == "experts":
        kept = nn.ParameterList([torch.empty(shape, device="cuda") for _ in range(28)])
    elif kind == "activations":
        kept = torch.empty(shape, device="cuda", requires_grad=True)
        for _ in range(27):
            kept = kept.relu()
    elif kind == "optimizer":
        like = torch.empty(shape)
        kept = [torch.zeros_like(like, device="cuda") for _ in range(28)]
    elif kind == "leak":
        kept = []
        for _ in range(27):
            train_step(model, 1000)
            kept.append(torch.zeros(shape, device="cuda"))
    return kept, take(900)


def caches_in_each_layer(shorter_context=False):
    class Layer(nn.Linear):
        def __init__(self):
            super().__init__(4096, 4096)
            self.keys = torch.zeros(1 if shorter_context else 32, 32, 512, 128)

    with torch.device("cuda"):
        layers = nn.ModuleList()
        for _ in range(32):
            layers.append(Layer())


if __name__ == "__main__":
    run_case(globals())
