"""Starts cuBLAS, cuDNN and NCCL in turn. Prints the memory outside the pool after each."""

import torch


def note(name):
    torch.cuda.synchronize()
    free, total = torch.cuda.mem_get_info()
    print(name, total - free - torch.cuda.memory_reserved(), flush=True)


square = torch.ones(256, 256, device="cuda")
note("context")
square @ square
note("cuBLAS")
torch.nn.functional.conv2d(square.view(1, 4, 128, 128), torch.ones(4, 4, 3, 3, device="cuda"))
note("cuDNN")
torch.distributed.init_process_group(
    "nccl", store=torch.distributed.HashStore(), rank=0, world_size=1
)
torch.distributed.all_reduce(square)
note("NCCL")
torch.empty(1 << 42, dtype=torch.uint8, device="cuda")
