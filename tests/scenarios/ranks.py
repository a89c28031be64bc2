"""Every rank fills its card. Rank 2 is the first to fail, and the others follow together."""

import os
import sys

import torch
import torch.distributed as dist


def work(rank, barrier):
    torch.cuda.set_device(rank % 2)
    weights = torch.empty((1000 + 100 * rank) << 20, dtype=torch.uint8, device="cuda")
    barrier()
    if rank != 2:
        barrier()
    try:
        torch.empty(7000 << 20, dtype=torch.uint8, device="cuda")
    finally:
        if rank == 2:
            barrier()
        barrier()
    return weights


def spawned(rank, barrier):
    os.environ["RANK"] = str(rank)
    work(rank, barrier.wait)


if __name__ == "__main__":
    if sys.argv[1] == "spawn":
        shared = torch.multiprocessing.get_context("spawn").Barrier(4)
        torch.multiprocessing.spawn(spawned, args=(shared,), nprocs=4)
    else:
        dist.init_process_group("gloo")
        work(dist.get_rank(), dist.barrier)
