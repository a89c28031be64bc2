"""Ranks that use NCCL, each a forked child: nccl_ranks.py COUNT CASE..."""

import json
import os
import sys
import traceback

import torch
import torch.distributed as dist
from torch import nn


def on_card(values, dtype=torch.int64):
    return torch.tensor(values, dtype=dtype).cuda()


def exchanges(rank, count, place):
    """What each collective gives. Gloo, on the CPU, should give the same."""
    got = {}
    types = (torch.uint8, torch.int32, torch.int64, torch.half, torch.bfloat16, torch.double)
    for dtype in types:
        for operation in ("SUM", "PRODUCT", "MAX", "MIN"):
            values = place([rank + 1, 0, 3 - rank, 2 if dtype is torch.uint8 else -2], dtype)
            dist.all_reduce(values, getattr(dist.ReduceOp, operation))
            got[f"{operation} {dtype}"] = values.tolist()
    exact = place([2**60 + rank])
    dist.all_reduce(exact)
    got["exact"] = exact.tolist()
    values = place([rank + 0.5], torch.float)
    dist.reduce(values, dst=1)
    got["reduce"] = values.tolist() if rank == 1 else None
    values = place([rank, 7])
    dist.broadcast(values, src=count - 1)
    got["broadcast"] = values.tolist()
    parts = [place([0, 0]) for _ in range(count)]
    dist.all_gather(parts, place([rank, -rank]))
    got["all_gather"] = [part.tolist() for part in parts]
    parts = place([0] * count)
    dist.all_to_all_single(parts, place([10 * rank + peer for peer in range(count)]))
    got["all_to_all"] = parts.tolist()
    values = place([0])
    dist.scatter(values, [place([5 + peer]) for peer in range(count)] if rank == 0 else None)
    got["scatter"] = values.tolist()
    values = place([0])
    ring = [
        dist.P2POp(dist.irecv, values, (rank - 1) % count),
        dist.P2POp(dist.isend, place([rank + 100]), (rank + 1) % count),
    ]
    for request in dist.batch_isend_irecv(ring):
        request.wait()
    got["ring"] = values.tolist()
    ends = dist.new_group([0, count - 1])
    values = place([rank + 1])
    if rank in (0, count - 1):
        dist.all_reduce(values, group=ends)
    got["group"] = values.tolist()
    objects = [None] * count
    dist.all_gather_object(objects, str(rank) * (2 << 20))  # above the limit on copies
    got["objects"] = [[text[-1], len(text)] for text in objects]
    dist.barrier()
    return got


def collectives(rank, count):
    got = exchanges(rank, count, on_card)
    share, mean = on_card([0]), on_card([rank + 1.0], torch.float)
    dist.reduce_scatter_tensor(share, on_card([rank + peer for peer in range(count)]))
    dist.all_reduce(mean, dist.ReduceOp.AVG)
    dist.all_reduce(torch.empty(1 << 30, device="cuda"))
    return {**got, "reduce_scatter": share.tolist(), "mean": mean.tolist()}


def collectives_on_cpu(rank, count):
    return exchanges(
        rank, count, lambda values, dtype=torch.int64: torch.tensor(values, dtype=dtype)
    )


def one_dies(rank, count):
    dist.barrier()
    if rank == 1:
        os._exit(0)
    try:
        dist.all_reduce(on_card([1]))
    except RuntimeError as error:
        return str(error)
    return None


def layers():
    with torch.device("cuda"):
        return nn.Sequential(*(nn.Linear(2048, 2048) for _ in range(8)))


def train(model):
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(3):
        model(torch.empty(4, 2048, device="cuda")).sum().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()
    states = (state["exp_avg"] for state in optimizer.state.values())
    return sum(getattr(state, "_local_tensor", state).numel() for state in states)


def ddp(rank, count):
    return train(nn.parallel.DistributedDataParallel(layers(), find_unused_parameters=True))


def fsdp1(rank, count):
    from torch.distributed.fsdp import FullyShardedDataParallel
    from torch.distributed.fsdp.wrap import ModuleWrapPolicy

    policy = ModuleWrapPolicy([nn.Linear])
    return train(FullyShardedDataParallel(layers(), auto_wrap_policy=policy))


def fsdp2(rank, count):
    from torch.distributed._composable.fsdp import fully_shard

    model = layers()
    for part in (*model, model):
        fully_shard(part)
    return train(model)


def trainers(rank, count):
    return {trainer.__name__: trainer(rank, count) for trainer in (ddp, fsdp1, fsdp2)}


def run_rank(case, rank, count):
    options = {"backend": "gloo"}
    if case is not collectives_on_cpu:
        torch.cuda.set_device(rank)
        # With a device, new groups come from ncclCommSplit.
        options = {"backend": "nccl", "device_id": torch.device("cuda", rank)}
    store = f"file://{os.getcwd()}/{case.__name__}.store"
    dist.init_process_group(init_method=store, rank=rank, world_size=count, **options)
    with open(f"{case.__name__}-{rank}.json", "w") as file:
        json.dump(case(rank, count), file)
    if case is not one_dies:
        dist.destroy_process_group()


def run_case(case, count):
    for rank in range(count):
        if not os.fork():
            try:
                run_rank(case, rank, count)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
    statuses = [os.wait()[1] for _ in range(count)]
    if any(statuses):
        sys.exit(f"{case.__name__} failed")


if __name__ == "__main__":
    for name in sys.argv[2:]:
        run_case(globals()[name], int(sys.argv[1]))
