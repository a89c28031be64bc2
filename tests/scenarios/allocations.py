"""Runs programs for the allocator model to be compared with, after one import of PyTorch.

Each line of input is a job in JSON. It runs in a forked child, which leaves its trace and PyTorch's
own figures in the job's folder. A line of output says that the job is over.
"""

import contextlib
import ctypes
import json
import os
import random
import subprocess
import sys
import traceback
from pathlib import Path

import settling  # noqa: F401
import torch
from torch import nn

MIB = 1 << 20
KEPT = []


def block(size):
    return torch.empty(int(size), dtype=torch.uint8, device="cuda")


def library_block(size):
    address = ctypes.c_uint64()
    driver = ctypes.CDLL("libcuda.so.1")
    if driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size)):
        raise torch.OutOfMemoryError("a library's request")
    return lambda: driver.cuMemFree_v2(address)


def scattered(seed, streams=1, flushes=False, libraries=False, catch=False, count=1500):
    """Sizes of every class, many of them repeated so that there are ties, and a rising total."""
    rng = random.Random(seed)
    lanes = [torch.cuda.current_stream()] + [torch.cuda.Stream() for _ in range(streams - 1)]
    common = [MIB, MIB + 1, 10 * MIB, 10 * MIB - 512, 20 * MIB, 64 * MIB, 3 * MIB, 4096]
    live, frees = [], []
    for _ in range(count):
        if live and rng.random() < 0.45:
            live.pop(rng.randrange(len(live)))
            continue
        size = rng.choice(common) if rng.random() < 0.4 else 2 ** rng.uniform(14, 28.5)
        caught = contextlib.suppress(*[torch.OutOfMemoryError] * catch)
        with torch.cuda.stream(rng.choice(lanes)), caught:
            live.append(block(size))
        if flushes and rng.random() < 0.02:
            block(700 * MIB)  # a flush that frees nothing leaves no trace
            torch.cuda.empty_cache()
        if libraries and rng.random() < 0.02:
            frees.append(library_block(rng.randrange(1, 40) * MIB))
            if len(frees) > 3:
                frees.pop(0)()


def training(seed):
    """A transformer on batches of changing length."""
    rng = random.Random(seed)
    with torch.device("cuda"):
        model = nn.Sequential(nn.Embedding(16000, 768))
        for _ in range(3):
            model.append(nn.TransformerEncoderLayer(768, 12, 3072, batch_first=True))
        model.append(nn.Linear(768, 16000))
    optimizer = torch.optim.AdamW(model.parameters())
    for step in range(6):
        tokens = torch.randint(16000, (8, rng.randrange(200, 500) + 100 * step), device="cuda")
        nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten()).backward()
        optimizer.step()
        optimizer.zero_grad()


def stranded():
    """Small tensors hold three large segments."""
    large = [block(1000 * MIB) for _ in range(3)]
    del large
    live = []
    for _ in range(3):
        live += [block(100 * MIB), block(900 * MIB)]
    del live[1::2]
    block(1500 * MIB)


def idle_tail():
    live = [block(3001 * MIB)]
    live.append(block(1002 * MIB))


def holes_elsewhere():
    """The large holes are on another stream and in a MemPool; the usable one is 50 MiB."""
    block(300 * MIB)
    live = [block(250 * MIB)]
    with torch.cuda.stream(torch.cuda.Stream()):
        block(800 * MIB)
        live.append(block(500 * MIB))
    pool = torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        spare = [block(200 * MIB), block(1000 * MIB)]
        del spare[1]
        live.append(block(300 * MIB))
        del spare
    live.append(block(1300 * MIB))
    block(400 * MIB)


def graphs():
    kept = []
    for size in (600, 400):
        block(100 * MIB)
        kept.append(torch.cuda.CUDAGraph())
        with torch.cuda.graph(kept[-1], pool=kept[0].pool() if kept[1:] else None):
            block(size * MIB).zero_()
    block(3500 * MIB)


def hole_in_a_pool(kind, inside=False):
    """A small tensor holds a large private segment."""
    owner = torch.cuda.CUDAGraph() if kind == "graph" else torch.cuda.MemPool()
    KEPT.append(owner)
    with torch.cuda.graph(owner) if kind == "graph" else torch.cuda.use_mem_pool(owner):
        block(3000 * MIB)
        KEPT.append(block(30 * MIB).zero_())
        if inside:
            KEPT.append(block(3900 * MIB))
    KEPT.extend(block(size * MIB) for size in (500, 600))


def across_streams(seed):
    """record_stream keeps a freed block from use until a later request finds the stream done."""
    rng = random.Random(seed)
    side, live = torch.cuda.Stream(), []
    for _ in range(600):
        if live and rng.random() < 0.45:
            live.pop(rng.randrange(len(live)))
            continue
        live.append(block(2 ** rng.uniform(18, 28)))
        if rng.random() < 0.3:
            live[-1].record_stream(side)


def unshaped():
    """resize_ shows no shape, and its block is half a MiB larger than its request."""
    live = [block(0).resize_(23 * MIB // 2)]
    live.append(block(100 * MIB))


def churn():
    live = [block(30 * MIB) for _ in range(3)]
    for size in range(60_000):
        live[size % 3] = block(MIB + size * 7919 % (200 * MIB))
    block(9000 * MIB)


def idle_cache():
    block(3000 * MIB)
    library_block(1000 * MIB)


def neighbour():
    block(3000 * MIB)
    block(4500 * MIB)
    torch.cuda.empty_cache()
    holder = """if True:
        import ctypes, sys
        driver, out = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        driver.cuInit(0)
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(out), 0)
        driver.cuCtxSetCurrent(out)
        print(driver.cuMemAlloc_v2(ctypes.byref(out), ctypes.c_size_t(5000 << 20)), flush=True)
        sys.stdin.read()"""
    command, untraced = [sys.executable, "-c", holder], os.environ | {"LD_PRELOAD": ""}
    with subprocess.Popen(
        command, env=untraced, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        block(4000 * MIB)


def second_card():
    live = [block(100 * MIB), torch.empty(600 * MIB, dtype=torch.uint8, device="cuda:1")]
    del live


def work(folder, program, arguments, ballast, conf, fraction, variables):
    os.chdir(folder)
    os.environ.update(variables, OOMTRACE_DIR=f"{folder}/oomtrace-out")
    if conf:
        os.environ["PYTORCH_CUDA_ALLOC_CONF"] = conf
        torch._C._accelerator_setAllocatorSettings(conf)  # the import has read the variable
    torch.cuda.init()
    if ballast:  # the card's size is fixed by the import, so this stands for a smaller one
        torch.cuda.mem_get_info()
        library_block(ballast)
    if fraction:
        torch.cuda.set_per_process_memory_fraction(fraction)
    try:
        globals()[program](**arguments)
        fits = True
    except torch.OutOfMemoryError:
        fits = False
    stats = torch.cuda.memory_stats()
    figures = {
        "fits": fits,
        "peak": stats["reserved_bytes.all.peak"],
        "retries": stats["num_alloc_retries"],
        "requests": stats["allocation.all.allocated"] + stats["num_ooms"],
    }
    Path("figures.json").write_text(json.dumps(figures))
    return int(not fits)


for line in sys.stdin:
    if os.fork() == 0:
        try:
            os._exit(work(**json.loads(line)))
        except Exception:
            traceback.print_exc()
            os._exit(2)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
