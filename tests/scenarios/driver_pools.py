"""PyTorch programs for an 8 GiB card that use the driver's pools, graphs and errors.

The first argument names one.
"""

import os
import sys

if sys.argv[1] == "async_backend":  # PyTorch picks its allocator as it loads
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "backend:cudaMallocAsync"

import torch

MIB = 1 << 20


def take(mib):
    return torch.empty(mib * MIB, dtype=torch.uint8, device="cuda")


def async_backend():
    assert torch.cuda.get_allocator_backend() == "cudaMallocAsync"
    kept = [take(1000), take(2000), take(10)]
    take(500)  # freed at once, but the pool keeps it
    take(6000)
    return kept


def graph_capture():
    weight = torch.empty(1024, 1024, device="cuda")
    batch = torch.empty(4096, 1024, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = batch @ weight
        try:
            take(9000)
        except torch.cuda.OutOfMemoryError:
            print("caught", file=sys.stderr, flush=True)
        output.relu_()
    for _ in range(3):
        graph.replay()
    torch.cuda.synchronize()


def illegal_address():
    """Dies at the synchronise with SIMGPU_FAIL=cuCtxSynchronize:1:700."""
    kept = [take(100), take(200)]
    for tensor in kept:
        tensor.fill_(1)
    torch.cuda.synchronize()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
