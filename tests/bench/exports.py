"""Records 10 million events, and measures each export against the text report of that trace."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

EVENTS = 10_000_000
MIB = 1 << 20


def record(build: Path, folder: Path) -> Path:
    settings = {
        "OOMTRACE_DIR": str(folder),
        "OOMTRACE_MAX_SIZE": "1G",
        "LD_LIBRARY_PATH": str(build / "sim"),
        "LD_PRELOAD": str(build / "lib/liboomtrace.so"),
    }
    command = [str(build / "bench/bound"), str(EVENTS), f"{folder}/*/*.oomtrace"]
    subprocess.run(command, env=settings, stdout=subprocess.DEVNULL, check=True)
    return next(folder.glob("*/*.oomtrace"))


def measure(command: list[str]) -> tuple[float, int]:
    """Returns processor seconds, and the most bytes resident."""
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, {}), 0)
    if status:
        sys.exit(f"{command} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss << 10


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    tasks = {"report": ["report"]}
    tasks |= {name: ["export", "--to", name] for name in ("snapshot", "perfetto", "folded")}
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        trace, output = record(build, Path(folder)), Path(folder, "output")
        for name, words in tasks.items():
            command = [str(build / "bin/oomtrace-replay"), *words, "-o", str(output), str(trace)]
            rows[name] = (*measure(command), output.stat().st_size)
        print(f"{EVENTS} events in {trace.stat().st_size / MIB:.0f} MiB")
    print("output      seconds  time/report  memory/report  file (MiB)")
    for name, (seconds, memory, size) in rows.items():
        time_ratio, memory_ratio = seconds / rows["report"][0], memory / rows["report"][1]
        print(f"{name:10}{seconds:9.1f}{time_ratio:12.2f}x{memory_ratio:14.2f}x{size / MIB:12.1f}")


if __name__ == "__main__":
    main()
