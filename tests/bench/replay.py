"""Times the report of a failure, and compaction, on traces of PyTorch training.

python tests/bench/replay.py [--rounds N] [--compacted] FOLDER
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
from harness import MIB, REPLAY, environment, execute

JOB = Path(__file__).resolve().with_name("replay_job.py")
FULL = 100_000_000  # the default bound compacts a trace at 100,663,296 bytes
LONG = {"tenth": ("bytes", FULL // 10), "full": ("bytes", FULL), "compacted": ("compacted", FULL)}
SHORT = {
    "oomtrace": ("events", 100_000),
    "PyTorch, Python stacks": ("pytorch", 100_000, "python"),
    "PyTorch, all stacks": ("pytorch", 100_000, "all"),
}


def fail(folder, arguments):
    """Returns the job's line of output."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    env = environment(folder, traced=arguments[0] != "pytorch", preload=["libruntime.so"])
    result = execute([sys.executable, JOB, *arguments], folder, env)
    assert result.stdout, result.stderr
    assert any(folder.glob("snapshot.pickle" if arguments[0] == "pytorch" else "*/*/report.txt"))
    return result.stdout


def analyse(task, trace):
    """As the library runs it. Returns seconds, CPU seconds, and the most heap in MiB."""
    start, heap = time.monotonic(), 0
    process = subprocess.Popen([REPLAY, task, trace], stderr=subprocess.DEVNULL)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        status = Path(f"/proc/{process.pid}/status").read_text()
        heap = max(heap, int((status.partition("RssAnon:")[2] or "0").split()[0]))
        time.sleep(0.005)
    process.returncode = ended[1]
    assert process.returncode == 0
    return time.monotonic() - start, ended[2].ru_utime + ended[2].ru_stime, heap / 1024


def compact(trace):
    copy = trace.parents[2] / "copy"
    shutil.copyfile(trace, copy)
    try:
        return analyse("--live-compact", copy)
    finally:
        copy.unlink()
        copy.with_suffix(".new").unlink(missing_ok=True)


def spread(values):
    values = list(values)
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def show(name, rounds, against=None):
    """With `against`, each round's figures are ratios to that round's."""
    if against:
        rounds = [
            [a / b for a, b in zip(*pair, strict=True)]
            for pair in zip(rounds, against, strict=True)
        ]
    columns = zip(("clock", "CPU", "heap"), zip(*rounds, strict=True), strict=False)
    print(f"  {name:<36}", *(f"{title} {spread(values):<24}" for title, values in columns))


def record(root, name):
    print(f"Recording the {name} trace", flush=True)
    line = fail(root / name, LONG[name])
    (root / name / "out").write_text(line)
    return [float(number) for number in line.split()]


def whole_wait(root):
    """Filling a trace takes too long for rounds. The analyser's own give the spread."""
    events, clock, cpu = record(root, "full")
    print(f"From the failing step to the saved report, naming included, at {events:,.0f} events")
    print(f"  {'oomtrace, full trace':<36} clock {clock:<24.2f} CPU {cpu:.2f}")


def long_traces(root, rounds, names):
    traces, events = {}, {}
    for name in names:
        if not (root / name / "out").exists():
            record(root, name)
        events[name] = int((root / name / "out").read_text().split()[0])
        traces[name] = next((root / name).glob("oomtrace-out/*/*.oomtrace"))
    results = {name: [] for name in (*traces, "compaction")}
    for _ in range(rounds):
        for name, trace in traces.items():
            results[name].append(analyse("--live-announce", trace))
        results["compaction"].append(compact(traces["full"]))
    print("The analyser, in seconds and MiB: median (least to most)")
    for name, trace in traces.items():
        show(f"report, {name}, {trace.stat().st_size / MIB:.0f} MiB", results[name])
    show("compaction, full", results["compaction"])
    show(
        f"ratio at {events['full'] / events['tenth']:.2f}x the events",
        *map(results.get, ("full", "tenth")),
    )


def short_traces(root, rounds):
    results = {name: [] for name in SHORT}
    for _ in range(rounds):
        for name, arguments in SHORT.items():
            results[name].append([float(n) for n in fail(root / "short", arguments).split()[1:]])
    print("From the failing step to the report or the dump, at 100,000 events, in seconds")
    for name in SHORT:
        show(name, results[name])
    for name in list(SHORT)[1:]:
        show(f"ratio to {name}", results["oomtrace"], results[name])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--compacted", action="store_true", help="add a trace that filled twice")
    options = parser.parse_args()
    short_traces(options.folder, options.rounds)
    whole_wait(options.folder)
    long_traces(
        options.folder, options.rounds, ["tenth", "full", *["compacted"] * options.compacted]
    )
