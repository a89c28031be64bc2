"""What `oomtrace-replay watch` costs: watch.py [time] [memory] [ranks]"""

import json
import os
import pty
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
from harness import BUILD, MIB, REPLAY, TESTS, environment
from watching import Stage, eventually

STEADY = BUILD / "bench/steady"
STEP_EVENTS = 2 * 579
FASTEST_RATE = 143_000  # events a second, of workload.py at 8.1 ms a step
STEPS = 15_000  # which take in compactions
RANKS = 256


def processor_seconds(process: subprocess.Popen) -> float:
    return int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9


def resident_mib(process: subprocess.Popen, kind: str) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition(f"{kind}:")[2].split()[0]) / 1024


def compactions(stage: Stage) -> int:
    (trace,) = stage.folder.glob("oomtrace-out/*/*.oomtrace")
    with trace.open("rb") as file:
        return struct.unpack_from("<I", file.read(72), 68)[0]


def in_terminal(stage: Stage, *arguments: str) -> subprocess.Popen:
    screen, terminal = pty.openpty()

    def drain() -> None:
        with suppress(OSError):
            while os.read(screen, 1 << 16):
                pass

    threading.Thread(target=drain, daemon=True).start()
    return stage.start(REPLAY, "watch", *arguments, stdin=terminal, stdout=terminal, env={})


def in_every_form(stage: Stage) -> dict[str, subprocess.Popen]:
    watchers = {"terminal": in_terminal(stage)}
    for form in ("json", "prometheus"):
        watchers[form] = stage.start(REPLAY, "watch", "--format", form, "-o", form, env={})
    eventually((stage.folder / "prometheus").exists)
    time.sleep(5)
    return watchers


def print_costs(watchers: dict[str, subprocess.Popen], work: Callable[[], float]) -> None:
    """`work` returns the seconds that it stands for."""
    before = {form: processor_seconds(watcher) for form, watcher in watchers.items()}
    seconds = work()
    print("| Form | Share of a core | Heap |\n|---|---|---|")
    for form, watcher in watchers.items():
        share = (processor_seconds(watcher) - before[form]) / seconds
        print(f"| {form} | {share:.2%} | {resident_mib(watcher, 'RssAnon'):.1f} MiB |")


def measure_time(stage: Stage) -> None:
    def job(traced: bool) -> Callable[[int], float]:
        env = environment(stage.folder, traced, ["libruntime.so"])
        script = TESTS / "bench/workload.py"
        process = stage.start(sys.executable, script, env=env, stdin=subprocess.PIPE)

        def steps(count: int) -> float:
            print("steps", count, file=process.stdin, flush=True)
            return float(process.stdout.readline())

        steps(20)
        return steps

    untraced, traced = job(False), job(True)
    watchers = in_every_form(stage)
    plain, steps = untraced(300), []

    def train() -> float:
        """The job's processor time, so that a busy machine does not flatter the result."""
        steps.append(traced(STEPS))
        return steps[0] * STEPS

    print_costs(watchers, train)
    plain, step = (plain + untraced(300)) / 2, steps[0]
    print(f"\n{STEP_EVENTS / step:,.0f} events a second, and {compactions(stage)} compactions.")
    assert compactions(stage)
    print(f"The step took {plain * 1e3:.1f} ms untraced, and {step * 1e3:.1f} ms when watched.")


def measure_memory(stage: Stage) -> None:
    speed = 25
    env = environment(stage.folder)
    job = stage.start(STEADY, FASTEST_RATE * 3600, FASTEST_RATE * speed, env=env)
    watcher = in_terminal(stage, "--interval", str(1 / speed))
    print(
        "| Events | Compactions and thinnings | Heap | Against the first row |\n|---|---|---|---|"
    )
    first = 0.0
    for events in job.stdout:
        heap = resident_mib(watcher, "RssAnon")
        first = first or heap
        print(f"| {int(events):,} | {compactions(stage)} | {heap:.2f} MiB | {heap / first:.2f}x |")
    print(f"\nWith the mapped trace it had at most {resident_mib(watcher, 'VmHWM'):.0f} MiB.")
    assert watcher.poll() is None
    assert (job.wait(), job.stderr.read()) == (0, "")


def measure_ranks(stage: Stage) -> None:
    for rank in range(RANKS):
        env = environment(stage.folder, OOMTRACE_RUN="run", RANK=rank)
        stage.start(STEADY, STEP_EVENTS * 3600, STEP_EVENTS, env=env, stderr=None)
    eventually(lambda: len(list(stage.folder.glob("*/run/*.oomtrace"))) == RANKS)
    print_costs(in_every_form(stage), lambda: time.sleep(30) or 30)
    processes = json.loads((stage.folder / "json").read_text())["processes"]
    assert [process["ended"] for process in processes] == ["running"] * RANKS
    size = (stage.folder / "prometheus").stat().st_size / MIB
    print(f"\n{RANKS} ranks took a step a second each. Their metrics are {size:.1f} MiB.")


for part in sys.argv[1:] or ("time", "memory", "ranks"):
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        stage = Stage(Path(folder))
        try:
            print(f"\n### {part}\n")
            globals()[f"measure_{part}"](stage)
        finally:
            stage.clear()
