"""Times a failure beside many live ranks, a clean exit, and a failure with many live blocks.

All the ranks are on one host, which is the worst case: none can be ruled out by its header.
"""

import os
import resource
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "support"))
from harness import BUILD, LAUNCHER, MIB, environment, replay

MOST_SECONDS, MOST_LINES, MOST_GROWTH = 3, 300, 12
SHAPES = [(512, 5), (64, 50)]  # ranks, and MiB for each
ON_A_NODE = 8
missed = []


def within(name, value, limit):
    if value >= limit:
        missed.append(f"{name}: {value:.2f}, against {limit}")
    return value


def processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def start(folder, pairs, live=2000, launcher=(), **settings):
    cards = {"SIMGPU_CARDS_MIB": "16384,16384,16384", "OOMTRACE_RUN": "job"}
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [*launcher, BUILD / "bench/rank", str(live), str(pairs)]
    env = environment(folder, **cards, **settings)
    rank = subprocess.Popen(command, cwd=folder, env=env, bufsize=0, **pipes)
    rank.stdout.readline()
    rank.stdout.close()
    return rank


def end(rank, letter):
    """Returns the seconds until its screen, or its end if it has none; and until its end."""
    began = time.monotonic()
    rank.stdin.write(letter)
    for line in rank.stderr:
        if line.startswith(b"  Asked for"):
            break
    printed = time.monotonic()
    rank.stderr.read()
    rank.wait()
    return printed - began, time.monotonic() - began


def pairs_for_a_mib():
    with tempfile.TemporaryDirectory() as name:
        end(start(Path(name), 100_000, live=0), b"x")
        (trace,) = Path(name).glob("*/job/*.oomtrace")
        return 100_000 * MIB // struct.unpack_from("<Q", trace.read_bytes(), 16)[0]


def forget_failures(folder, rank):
    for pattern in (f"*-{rank.pid}.*", ".printed-*"):
        for path in folder.glob(pattern):
            path.unlink()


def beside(count, mib, pairs):
    with tempfile.TemporaryDirectory() as name:
        folder, shape = Path(name), f"{count} of {mib} MiB"
        run = folder / "oomtrace-out/job"
        ranks = [start(folder, pairs, RANK=i, CUDA_VISIBLE_DEVICES=0) for i in range(count)]
        os.sync()
        for label, settings in [
            ("untraced", {"traced": False}),
            ("on a card of its own", {"CUDA_VISIBLE_DEVICES": 1}),
            ("on the card that they all share", {"CUDA_VISIBLE_DEVICES": 0}),
        ]:
            rank = start(folder, pairs, RANK=count, **settings)
            printed, ended = end(rank, b"f")
            within(f"{shape}, {label}", printed, MOST_SECONDS)
            print(f"| {shape} | one fails, {label} | {printed:.2f} | {ended:.2f} |", flush=True)
            forget_failures(run, rank)
        _, ended = end(start(folder, 0, launcher=[LAUNCHER], traced=False), b"x")
        print(f"| {shape} | a clean exit under `oomtrace-run` | | {ended:.2f} |")
        began = time.monotonic()
        for rank in ranks[:ON_A_NODE]:
            rank.stdin.write(b"f")
        for rank in ranks[:ON_A_NODE]:
            rank.stderr.read()
        ended = time.monotonic() - began
        for rank in ranks:
            rank.kill()
            rank.wait()
        saved = (run / "report.txt").read_text()
        print(f"| {shape} | {ON_A_NODE} fail at once, on their shared card | | {ended:.2f} |")
        began = time.monotonic()
        whole = replay(run).stdout
        ended = time.monotonic() - began
        lines = [within(shape, len(text.splitlines()), MOST_LINES) for text in (whole, saved)]
        task = "`oomtrace-replay` of all: {} lines, and {} in `report.txt`".format(*lines)
        print(f"| {shape} | {task} | | {ended:.2f} |", flush=True)


def cost_of_failing(live):
    with tempfile.TemporaryDirectory() as name:
        before = processor_seconds()
        end(start(Path(name), 0, live), b"f")
        return processor_seconds() - before


def main():
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    rounds = [(cost_of_failing(30_000), cost_of_failing(300_000)) for _ in range(7)]
    few, many = map(statistics.median, zip(*rounds, strict=True))
    growth = within("ten times the live blocks", many / few, MOST_GROWTH)
    print(f"30,000 live blocks: {few:.3f} CPU seconds; 300,000: {many:.3f}, or {growth:.1f}x\n")
    pairs = pairs_for_a_mib()
    with tempfile.TemporaryDirectory() as name:
        for mib in (5, 50):
            _, ended = end(start(Path(name), pairs * mib), b"x")
            print(f"A clean exit with a trace of {mib} MiB: {ended:.3f} s")
    print("\n| Ranks | Event | Seconds to the screen | To the end |\n|---|---|---|---|")
    for count, mib in SHAPES:
        beside(count, mib, pairs * mib)
    sys.exit("\n".join(missed) or 0)


if __name__ == "__main__":
    main()
