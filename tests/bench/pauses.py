"""The longest waits of programs whose traces are often compacted, and of the same untraced.

python pauses.py EVENTS
"""

import struct
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
from harness import BUILD, replay_json, run

STEPS_OF_A_THINNING = 5
EVENTS = int(sys.argv[1])
# Each has the words for its two kinds of wait. Eight ranks get an eighth of the bound each.
JOBS = {
    "C, one rank": ([BUILD / "bench/pauses", 1, EVENTS], "call", "step", {}),
    "C, eight ranks": (
        [BUILD / "bench/pauses", 8, EVENTS // 2],
        "call",
        "step",
        {"OOMTRACE_MAX_SIZE": "16M"},
    ),
    "PyTorch": (
        [sys.executable, Path(__file__).resolve().with_name("heartbeat.py"), EVENTS],
        "1,000 calls",
        "heartbeat",
        {"preload": ["libruntime.so"]},
    ),
}


def upkeep(folder):
    counts = []
    for trace in folder.glob("oomtrace-out/*/*.oomtrace"):
        with trace.open("rb") as file:
            shortenings, rewrites = struct.unpack("<68xI16xQ", file.read(96))
        counts.append(shortenings - rewrites // STEPS_OF_A_THINNING)
    processes = replay_json("--top", "1", folder=folder)["processes"]
    assert not any(process["partial"] for process in processes)
    outrun = sum(process["outran_compaction"] for process in processes)
    return f"{sum(counts)} compactions, {outrun} outrun"


for name, (command, first, second, settings) in JOBS.items():
    for traced in (False, True):
        with tempfile.TemporaryDirectory(dir=BUILD / "bench") as folder:
            start = time.monotonic()
            result = run(Path(folder), *command, traced=traced, **settings)
            seconds = time.monotonic() - start
            assert (result.status, result.stderr) == (0, "")
            first_ms, first_count, second_ms, second_count = result.stdout.split()
            print(
                f"{name}, {'traced' if traced else 'untraced'}, {seconds:.0f} s: "
                f"longest {first} {first_ms} ms ({first_count} over 20), "
                f"{second} {second_ms} ms ({second_count} over 20)"
                + (f"; {upkeep(Path(folder))}" if traced else ""),
                flush=True,
            )
