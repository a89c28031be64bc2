"""Programs in which memory is held back from the request: cached, reserved or capped."""

import contextlib
import ctypes
import os
import resource

import torch
from knobs import run_case
from torch import nn

MIB = 1 << 20


def take(mib):
    return torch.empty(mib * MIB, dtype=torch.uint8, device="cuda")


def library_takes(library, mib):
    if ctypes.CDLL(library).take_workspace(ctypes.c_size_t(mib)):
        raise RuntimeError(f"{os.path.basename(library)}: unhandled error")


def mlp(layers, width):
    with torch.device("cuda"):
        return nn.Sequential(*(nn.Linear(width, width) for _ in range(layers)))


def train_step(model, batch):
    model(torch.empty(batch, model[0].in_features, device="cuda")).sum().backward()


def first_all_reduce(library, batch=36000, mib=2600, empty_cache=False, start_earlier=False):
    """NCCL sets itself up after a step has filled the cache."""
    model = mlp(6, 4096)
    if start_earlier:
        library_takes(library, mib)
    for size in (batch // 2, batch):
        train_step(model, size)
    if empty_cache:
        torch.cuda.empty_cache()
    if not start_earlier:
        library_takes(library, mib)
    train_step(model, batch // 2)


def second_context(empty_cache=False):
    """A library makes a context, which has no stated size, once the cache is full."""
    kept = take(3000)
    take(4900)
    if empty_cache:
        torch.cuda.empty_cache()
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert driver.cuCtxCreate_v2(ctypes.byref(context), 0, 0) == 0
    return kept


def idle_but_not_releasable(library, how):
    kept = []
    if how == "stranded":
        take(7000)
        kept.append(take(10))
    elif how == "graph":
        kept.append(torch.cuda.CUDAGraph())
        with torch.cuda.graph(kept[0]):
            take(7000)
    elif how == "pool":
        kept.append(torch.cuda.MemPool())
        with torch.cuda.use_mem_pool(kept[0]):
            take(7000)
        take(100)
        torch.cuda.empty_cache()
    library_takes(library, 2000)


def capped_training(memory_fraction=0.3, batch=30000):
    if memory_fraction:
        torch.cuda.set_per_process_memory_fraction(float(memory_fraction))
    train_step(mlp(6, 4096), batch)


def capped_request(held, asked, memory_fraction):
    torch.cuda.set_per_process_memory_fraction(float(memory_fraction))
    return take(held), take(asked)


def beside_a_framework(library, share=0.75, batch=30000, memory_fraction=None):
    """An input pipeline in JAX or TensorFlow takes its share before PyTorch trains."""
    setting = os.environ.get("XLA_PYTHON_CLIENT_MEM_FRACTION", memory_fraction)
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


def varied_batches(memory_fraction=None):
    """Each batch outgrows the cached segments, so the cache grows for as long as it is let."""
    if memory_fraction:
        torch.cuda.set_per_process_memory_fraction(memory_fraction)
    model = mlp(2, 4096)
    for batch in range(30000, 70000, 8000):
        train_step(model, batch)


def plain_training(batch=30000, use_less=0):
    train_step(mlp(6, 4096), batch - use_less // (4096 * 4 * 7))


def under_ulimit(spare_mib, lift_address_limit=False):
    if not lift_address_limit:
        with open("/proc/self/statm") as sizes:
            mapped = int(sizes.read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + spare_mib * MIB, resource.RLIM_INFINITY))
    train_step(mlp(6, 4096), 50000)


def healthy_near_the_limit(library):
    """A refusal that the program works around is no finding."""
    take(7000)
    with contextlib.suppress(RuntimeError):
        library_takes(library, 2000)
    torch.cuda.empty_cache()
    library_takes(library, 2000)


run_case(globals())
