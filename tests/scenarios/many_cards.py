"""Programs with several ranks or several cards. Ranks are forked before CUDA is touched."""

import multiprocessing
import os
import sys

import torch
from knobs import run_case
from torch import nn

MIB = 1 << 20
WIDTH = 8192
LAYER_BYTES = WIDTH * WIDTH * 4


def take(mib, device="cuda"):
    return torch.empty(mib * MIB, dtype=torch.uint8, device=device)


def launch(count, prepare, work, ranked=True):
    """The ranks prepare in turn, then work in turn, last first, and all stay until the end."""
    forking = multiprocessing.get_context("fork")
    barrier = forking.Barrier(count, timeout=60)

    def in_turn(rank, task, order):
        outcome = None
        for turn in order:
            try:
                outcome = task(rank) if turn == rank else outcome
            except torch.cuda.OutOfMemoryError as error:
                outcome = error
            barrier.wait()
        if isinstance(outcome, Exception):
            failed.append(outcome)
        return outcome

    def main(rank):
        if ranked:
            os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(count))
        kept = [in_turn(rank, prepare, range(count))]
        kept.append(in_turn(rank, work, reversed(range(count))))
        if failed:
            raise failed[0]

    failed = []
    ranks = [forking.Process(target=main, args=(rank,)) for rank in range(count)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join()
    sys.exit(any(process.exitcode for process in ranks))


def all_on_the_default_card(ranks=2, mib=3000, ranked=True, set_device=False):
    def prepare(rank):
        torch.cuda.set_device(rank % torch.cuda.device_count() if set_device else 0)
        return take(mib)

    launch(ranks, prepare, lambda rank: take(mib // 2), ranked)


def checkpoint_from_card_0(map_location=None):
    def prepare(rank):
        torch.cuda.set_device(rank)
        weights = take(1500)
        if rank == 0:
            with torch.serialization.skip_data():
                torch.save(weights, "checkpoint.pt")
        return weights, torch.load("checkpoint.pt", map_location=map_location, mmap=True)

    launch(3, prepare, lambda rank: take(3000))


def two_cards_and_a_helper():
    """The main process spans two cards on purpose, and an evaluator shares the first."""

    def prepare(rank):
        if rank == 0:
            return take(5000, "cuda:0"), take(7000, "cuda:1")
        return torch.zeros(1000 * MIB, dtype=torch.uint8, device="cuda")

    launch(2, prepare, lambda rank: rank or take(2500, "cuda:0"), ranked=False)


def stage_per_rank(move=0):
    layers = [6 + move // LAYER_BYTES, 26 - move // LAYER_BYTES][::-1]
    stages = {}

    def prepare(rank):
        torch.cuda.set_device(rank)
        stages[rank] = stage(layers[rank], "cuda")

    launch(2, prepare, lambda rank: stages[rank](torch.empty(2048, WIDTH, device="cuda")))


def rank_that_lags():
    """Both ranks would fill their cards, but rank 1 fails before rank 0 has begun its step."""

    def prepare(rank):
        torch.cuda.set_device(rank)
        return take(2000)

    launch(2, prepare, lambda rank: [take(1000) for _ in range(7)])


def stage(layers, device):
    return nn.Sequential(*(nn.Linear(WIDTH, WIDTH, device=device) for _ in range(layers)))


def pipeline(layers, batch=2048, move=0):
    """`move` takes that many bytes, with activations, from the longest stage to the shortest."""
    moved = round(move / (LAYER_BYTES + batch * WIDTH * 4))
    longest, shortest = layers.index(max(layers)), layers.index(min(layers))
    layers[longest] -= moved
    layers[shortest] += moved
    stages = [stage(count, f"cuda:{card}") for card, count in enumerate(layers)]
    hidden = torch.empty(batch, WIDTH, device="cuda:0")
    for card, part in enumerate(stages):
        hidden = part(hidden.to(f"cuda:{card}"))
    return hidden


def logits_on_the_last_card(batch=3):
    stages = [stage(16 + 12 * (card == 3), f"cuda:{card}") for card in range(4)]
    head = nn.Linear(WIDTH, 131072, bias=False, device="cuda:3")
    hidden = torch.empty(batch, 4096, WIDTH, device="cuda:0")
    for card, part in enumerate(stages):
        hidden = part[:4](hidden.to(f"cuda:{card}"))
    return head(hidden)[:, :-1].contiguous()


def optimizer_on_several_cards(broken_dtype=False):
    """A custom optimizer steps the layers of each card. SIMGPU_FAIL plays its bad kernel."""
    stages = [stage(1 + card, f"cuda:{card}") for card in range(4)]
    for weight in (weight.data for part in stages for weight in part.parameters()):
        momentum = torch.zeros_like(weight, dtype=torch.int8 if broken_dtype else None)
        momentum.add_(weight)
    torch.cuda.synchronize()  # the error surfaces here


def label_out_of_range():
    scores = torch.empty(64, 10, device="cuda")
    nn.functional.cross_entropy(scores, torch.zeros(64, dtype=torch.long, device="cuda"))
    torch.cuda.synchronize()


run_case(globals())
