"""One PyTorch process of the benchmark: workload.py [python|all] turns on PyTorch's own recorder.

Each line of input names a function here and its count, and is answered with one number.
"""

import functools
import pickle
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "scenarios"))
from nets import language_model, tokens_for, train_step

DEPTH = 30
HISTORY = 100_000

if sys.argv[1:]:
    torch.cuda.memory._record_memory_history(stacks=sys.argv[1], max_entries=HISTORY)
model = language_model(depth=8, fused=False)
optimizer = torch.optim.AdamW(model.parameters())
tokens = tokens_for(4, 512)
device = torch.device("cuda", 0)
held: list[torch.Tensor] = []


def deeply(work: Callable[[], float]) -> float:
    """Calls `work` as frame number DEPTH, under functions that all differ."""
    for level in range(DEPTH - 4):
        scope = {"inner": work}
        source = f"def level_{level}():\n    return inner()"
        exec(compile(source, f"{Path(torch.__file__).parent}/level_{level}.py", "exec"), scope)
        work = scope[f"level_{level}"]
    return work()


def timed(count: int, step: Callable[[], object], clock: Callable[[], float]) -> float:
    start = clock()
    for _ in range(count):
        step()
    torch.cuda.synchronize()
    return (clock() - start) / count


def steps(count: int, clock: Callable[[], float] = time.process_time) -> float:
    return timed(count, lambda: train_step(model, optimizer, tokens), clock)


@functools.cache
def library_step() -> Callable[[], object]:
    """PyTorch's own encoder and decoder, with dropout: other operators, under deeper stacks."""
    net = torch.nn.Transformer(512, 8, 3, 3, batch_first=True, device=device)
    sgd = torch.optim.SGD(net.parameters(), momentum=0.9)
    text = torch.zeros(8, 256, 512, device=device)
    return lambda: train_step(lambda batch: net(batch, batch), sgd, text)


def library_steps(count: int) -> float:
    return timed(count, library_step(), time.process_time)


def steps_by_the_wall_clock(count: int) -> float:
    return steps(count, time.perf_counter)


def pairs(count: int, floats: int = 256) -> float:
    def work() -> float:
        start = time.process_time()
        for _ in range(count):
            torch.empty(floats, device=device)
        return (time.process_time() - start) / count

    return deeply(work)


def large_pairs(count: int) -> float:
    return pairs(count, 1 << 20)


def allocations_in_steps(count: int) -> float:
    before = torch.cuda.memory_stats()["allocation.all.allocated"]
    steps(count)
    return torch.cuda.memory_stats()["allocation.all.allocated"] - before


def dump_bytes_per_event(_: int) -> float:
    snapshot = torch.cuda.memory._snapshot()
    return len(pickle.dumps(snapshot)) / len(snapshot["device_traces"][0])


def anonymous_bytes_holding(count: int) -> float:
    def work() -> float:
        for index in range(count):
            held.append(torch.empty(1 + index % 1000, device=device))
        status = Path("/proc/self/status").read_text()
        return int(status.partition("RssAnon:")[2].split()[0]) << 10

    return deeply(work)


for line in sys.stdin:
    name, count = line.split()
    print(globals()[name](int(count)), flush=True)
