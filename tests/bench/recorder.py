"""What recording costs on the simulated GPU, beside PyTorch's own recorder. Prints Markdown.

python tests/bench/recorder.py [SETS]
"""

import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from bench.turns import Samples, Worker, added, ratios, spread, take_turns
from harness import BUILD, LIBRARY, MIB, environment, replay_json
from hazards.support import content

RECORDERS = {"oomtrace": [], "PyTorch, Python stacks": ["python"], "PyTorch, all stacks": ["all"]}
OURS, THEIRS, _ = RECORDERS
TURNS = {  # count, rounds
    "steps": (3, 60),
    "library_steps": (3, 60),
    "pairs": (3000, 40),
    "large_pairs": (3000, 20),
}
LIVE_BLOCKS = 100_000


def start_workers(folder: Path) -> dict[str, Worker]:
    workers = {}
    for name, arguments in {"untraced": [], **RECORDERS}.items():
        env = environment(folder, name == OURS, ["libruntime.so"], SIMGPU_CARDS_MIB=81920)
        workers[name] = Worker(folder, {**env, "PYTHONHASHSEED": "0"}, *arguments)
    for worker in workers.values():
        worker.ask("steps", 5)
        worker.ask("library_steps", 5)
        # On one core, the backward pass's thread adds its work and no wait for a wake-up.
        for thread in Path(f"/proc/{worker.process.pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), {max(os.sched_getaffinity(0))})
    return workers


def measure_set(folder: Path, results: dict[str, Samples]) -> None:
    """Where a process's memory happens to lie changes its speed, so each set starts new ones."""
    workers = start_workers(folder)
    for task, (count, rounds) in TURNS.items():

        def turn(name: str, task: str = task, count: int = count) -> float:
            workers[name].ask(task, count // 3)  # refills the caches that the others have used
            return workers[name].ask(task, count)

        for name, values in take_turns(list(workers), turn, rounds).items():
            results[task][name] += values
        if task == "steps" and "bytes" not in results:
            measure_size(folder, workers, results)
    if "memory" not in results:
        for name, worker in workers.items():
            results["memory"][name] = [worker.ask("anonymous_bytes_holding", LIVE_BLOCKS)]
    require_whole_recording(folder)
    for worker in workers.values():
        worker.close()


def require_whole_recording(folder: Path) -> None:
    """A recorder that had stopped, or that took no stacks, would look fast."""
    report = replay_json("--at", "end", "--top", "1", "--native", folder=folder)
    (process,) = report["processes"]
    largest = process["devices"][0]["live"][0]
    if process["partial"] or not (largest["stack"] and largest["native_stack"]):
        sys.exit(f"the recording is not whole: {report['notes']}")


def measure_size(folder: Path, workers: dict[str, Worker], results: dict[str, Samples]) -> None:
    (trace,) = folder.glob("*/*/*.oomtrace")
    before, steps = len(content(trace)), 10
    allocations = workers[OURS].ask("allocations_in_steps", steps)
    results["allocations"][OURS] = [allocations / steps]
    results["bytes"][OURS] = [(len(content(trace)) - before) / (2 * allocations)]
    results["bytes"][THEIRS] = [workers[THEIRS].ask("dump_bytes_per_event", 0)]


def measure_threads(folder: Path) -> tuple[Samples, Samples]:
    """Elapsed time and processor time."""
    used: Samples = defaultdict(list)

    def turn(threads: str) -> float:
        command = [BUILD / "bench/threads", threads, "1000000"]
        output = subprocess.check_output(command, cwd=folder, env=environment(folder))
        elapsed, processor = map(float, output.split())
        used[threads].append(processor)
        return elapsed

    return take_turns(["1", "8"], turn, 11), used


def measure_start() -> Samples:
    def turn(name: str) -> float:
        env = {"LD_PRELOAD": str(LIBRARY)} if name == OURS else {}
        start = time.perf_counter()
        os.waitpid(os.posix_spawn("/bin/true", ["true"], env), 0)
        return time.perf_counter() - start

    return take_turns(["untraced", OURS], turn, 500)


def print_row(title: str, *cells: str) -> None:
    print("|", " | ".join([title, *cells, *[""] * (len(RECORDERS) - len(cells))]), "|", flush=True)


def print_step_rows(steps: Samples, details: str) -> None:
    """A median leaves out what comes only now and then, such as making the file longer."""
    title = f"Step of {1000 * statistics.median(steps['untraced']):.1f} ms {details}"
    print_row(
        f"{title}, against untraced",
        *(spread(ratios(steps, name), "x", digits=3) for name in RECORDERS),
    )
    totals = (f"{sum(steps[name]) / sum(steps['untraced']):.3f}x" for name in RECORDERS)
    print_row("The same, all turns added up", *totals)


def print_pytorch_rows(results: dict[str, Samples]) -> None:
    print_step_rows(results["steps"], f"and {results['allocations'][OURS][0]:.0f} allocations")
    print_step_rows(results["library_steps"], "with `nn.Transformer`")
    for task, size in (("pairs", "1 KiB"), ("large_pairs", "4 MiB")):
        costs = {name: added(results[task], name) for name in RECORDERS}
        cells = (spread(cost, " µs", 1e6) for cost in costs.values())
        print_row(f"Added to an allocation of {size} and its free", *cells)
        shares = spread(ratios(costs, OURS, THEIRS), "x")
        print_row("The same, against PyTorch with Python stacks", shares)
    memory = (f"{added(results['memory'], name)[0] / MIB:.1f} MiB" for name in RECORDERS)
    print_row(f"Memory added, with {LIVE_BLOCKS:,} live blocks", *memory)
    sizes = (f"{size:.1f}" for (size,) in results["bytes"].values())
    print_row("Bytes on disk for an event of the step", *sizes)


def main(sets: int) -> None:
    processor = Path("/proc/cpuinfo").read_text().partition("model name")[2].splitlines()[0]
    print(
        f"{processor.partition(':')[2].strip()}, {len(os.sched_getaffinity(0))} cores, "
        f"load {os.getloadavg()[0]:.1f}; Python {platform.python_version()}, "
        f"PyTorch {version('torch')}; simulated GPU. Medians, with quartiles.\n"
    )
    print_row("Measure", *RECORDERS)
    print("|---" * (1 + len(RECORDERS)) + "|")
    results: dict[str, Samples] = defaultdict(lambda: defaultdict(list))
    for _ in range(sets):
        with tempfile.TemporaryDirectory() as folder:
            measure_set(Path(folder), results)
    print_pytorch_rows(results)
    with tempfile.TemporaryDirectory() as folder:
        elapsed, used = measure_threads(Path(folder))
    print_row("An event from C, on 1 thread", spread(elapsed["1"], " ns", 1e9, 0))
    print_row("On 8 threads, against 1: elapsed time", spread(ratios(elapsed, "8", "1"), "x"))
    print_row("On 8 threads, against 1: processor time", spread(ratios(used, "8", "1"), "x"))
    print_row("Added to the start of `true`", spread(added(measure_start(), OURS), " ms", 1e3))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3)
