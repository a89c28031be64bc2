"""What looking for leaks costs a job: the looks, and the longest gap that a Python thread sees."""

import runpy
import sys
import tempfile
import threading
import time
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(TESTS / "support"), str(TESTS / "scenarios")]

JOBS = ["training", "varied_lengths", "training_that_keeps_numbers", "cache_that_fills"]
SECONDS = 6


def job_with_heartbeat(case: str) -> None:
    import random

    import torch

    cases = runpy.run_path(str(TESTS / "scenarios/long_runs.py"))
    cases["train_step"](*cases["small_model"]())  # the first imports modules
    torch.cuda.empty_cache()
    gaps, is_over = [], threading.Event()

    def beat() -> None:
        before = time.monotonic()
        while not is_over.wait(0.001):
            gaps.append(time.monotonic() - before)
            before += gaps[-1]

    heart = threading.Thread(target=beat)
    heart.start()
    cases[case](cases["Clock"](SECONDS), random.Random(1))
    is_over.set()
    heart.join()
    print(max(gaps))


def main() -> None:
    from harness import run
    from long_jobs import counting_looks, looks_in

    print("| Job | Looks | Longest gap, untraced | Traced |\n|---|---|---|---|")
    for case in JOBS:
        with tempfile.TemporaryDirectory() as name:
            folder, command = Path(name), (sys.executable, __file__, case)
            settings = {"preload": ["libruntime.so"], "SIMGPU_CARDS_MIB": 4096}
            plain = run(folder, *command, traced=False, **settings)
            traced = run(folder, *command, **settings, **counting_looks(folder))
            gaps = " | ".join(f"{float(job.stdout) * 1000:.0f} ms" for job in (plain, traced))
            print(f"| `{case}` | {looks_in(folder)} | {gaps} |", flush=True)


if __name__ == "__main__":
    job_with_heartbeat(sys.argv[1]) if sys.argv[1:] else main()
