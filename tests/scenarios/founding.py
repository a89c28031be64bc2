"""Founding cases 3, 4a, 4b and 5, at their real sizes."""

import multiprocessing
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import torch
from knobs import run_case
from nets import MIB, take, tokens_for
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint


def in_ranks(count, work):
    """Each rank has its own card, and all stay until the last has finished or failed."""
    forking = multiprocessing.get_context("fork")
    barrier = forking.Barrier(count, timeout=100)

    def main(rank):
        os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(count))
        torch.cuda.set_device(rank)
        try:
            work(rank)
        finally:
            barrier.wait()

    ranks = [forking.Process(target=main, args=(rank,)) for rank in range(count)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join()
    sys.exit(any(process.exitcode for process in ranks))


def quantising_in_pools(workers=16):
    def work(rank):
        quantised, together = {}, threading.Barrier(workers)

        def quantise(number):
            try:
                weight = torch.empty(28672, 8192, dtype=torch.bfloat16, device=rank)
                together.wait()
                scaled = weight / 3
                together.wait()
                rounded = scaled.round()
                together.wait()
                quantised[number] = rounded[:, ::2].to(torch.int8)
            except torch.OutOfMemoryError:
                together.abort()
                raise

        # Earlier results, some of which share a segment with idle memory.
        done = [take(112) for _ in range(15)]
        for _ in range(2):
            take(448)
            done += [take(112), take(336)]
        del done[-1], done[-2]
        with ThreadPoolExecutor(workers) as pool:
            list(pool.map(quantise, range(workers * (16 // workers))))
        return done

    in_ranks(2, work)


class PackedLayer(nn.Module):
    """Stands for five layers of a 70B model in 4 bits, with one small adapter."""

    def __init__(self, device, extra_mib=0):
        super().__init__()
        rows = (2200 + extra_mib) * MIB // 4 // 8192
        for part in range(5):
            packed = torch.empty(rows // 5, 8192, dtype=torch.int32, device=device)
            self.register_buffer(f"qweight{part}", packed)
        self.adapter = nn.Parameter(torch.empty(8192, dtype=torch.bfloat16, device=device))

    def forward(self, x):
        heads = (x * self.adapter).unflatten(-1, (64, 128)).transpose(1, 2)
        scores = (heads @ heads.transpose(-1, -2)).softmax(-1)
        return x + (scores @ heads).transpose(1, 2).flatten(2)


def long_checkpointed_backward(length=8192):
    def work(_):
        layers = nn.ModuleList(PackedLayer("cuda", 530) for _ in range(16))
        embed = nn.Embedding(32000, 8192, device="cuda", dtype=torch.bfloat16)
        # An earlier, shorter batch has left its blocks in the cache.
        cached = [take(128) for _ in range(24)]
        del cached
        tokens = tokens_for(1, length)
        x = embed(tokens)
        for layer in layers:
            x = checkpoint(layer, x, use_reentrant=False)
        x.sum().backward()  # the long backward

    in_ranks(8, work)


def whole_copy_on_each_rank(shard=1):
    def work(_):
        model = nn.Sequential(*(PackedLayer("meta") for _ in range(16 // shard)))
        model.to_empty(device="cuda")

    in_ranks(8, work)


class Spread(nn.Module):
    def __init__(self):
        super().__init__()
        options = {"bias": False, "dtype": torch.bfloat16}
        self.embed = nn.Embedding(131072, 5120, device="cuda:0", dtype=torch.bfloat16)
        self.layers = nn.ModuleList(
            nn.Sequential(
                nn.Linear(5120, 14336, device=card, **options),
                nn.Linear(14336, 5120, device=card, **options),
            )
            for card in [0] * 4 + [1] * 7 + [2] * 7 + [3] * 9
        )
        self.lm_head = nn.Linear(5120, 131072, device="cuda:3", **options)

    def forward(self, tokens):
        x = self.embed(tokens)
        for layer in self.layers:
            x = layer(x.to(layer[0].weight.device))
        logits = self.lm_head(x).float()
        hidden = x.float()  # lands where the 16-bit logits were
        shifted = logits[..., :-1, :].contiguous()
        targets = tokens[:, 1:].flatten().to(3)
        return functional.cross_entropy(shifted.flatten(0, 1), targets), hidden


def logits_on_the_last_card(batch=3):
    Spread()(tokens_for(batch, 4096))[0].backward()


if __name__ == "__main__":
    run_case(globals())
