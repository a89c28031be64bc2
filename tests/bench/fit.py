"""How long oomtrace-fit takes to answer, and in how much RAM. The arguments pick jobs."""

import contextlib
import json
import os
import re
import sys
import tempfile
import time
from pathlib import Path

import psutil

FIT = Path(os.environ["OOMTRACE_BUILD"], "bin/oomtrace-fit")
SCRIPT = Path(__file__).resolve().with_name("fit_jobs.py")
PYTHON = [sys.executable, SCRIPT]
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node=8", SCRIPT]
SEARCH = ["--try", "per_device_train_batch_size=1..512"]
JOBS = {
    "8b-lora": ["--gpu", "a100-80", "--", *PYTHON, "lora", "8b"],
    "70b-lora": ["--gpu", "b200", "--", *PYTHON, "lora", "70b"],
    "8b-fsdp-8-ranks": ["--gpu", "h100", "--gpus", "8", "--", *TORCHRUN, "sharded", "8b"],
    "1b-search": ["--gpu", "a100-80", *SEARCH, "--", *PYTHON, "lora", "1b", "128"],
}
GIB = 1 << 30


def memory_of_family(process):
    """A shared page counts for each process, since to tell them apart would slow the job."""
    total = 0
    with contextlib.suppress(psutil.Error):
        for member in process, *process.children(recursive=True):
            total += member.memory_info().rss
    return total


def measure(name, folder):
    command = [FIT, "--format", "json", "-o", "answer", *JOBS[name]]
    most, start = 0, time.monotonic()
    with (folder / "log").open("w") as log:
        process = psutil.Popen(command, cwd=folder, stdout=log, stderr=log)
        while process.poll() is None:
            most = max(most, memory_of_family(process))
            time.sleep(0.25)
    total, output = time.monotonic() - start, (folder / "log").read_text()
    if process.returncode not in (0, 3):
        sys.exit(f"{name} got no verdict:\n{output}\n{(folder / 'answer').read_text()}")
    answer = json.loads((folder / "answer").read_text())
    trials = len(answer["trials"])
    imports = max(map(float, re.findall(r"imported at ([\d.]+)", output))) - start
    after = f"{total - imports:8.1f} s {total / imports:6.1f}x" if trials == 1 else ""
    print(
        f"{name:16} {answer['verdict']:13} {answer['needs'] / GIB:6.1f} GiB {trials:6} "
        f"{total:6.1f} s {after:18} {most / GIB:5.2f} GiB",
        flush=True,
    )


print(f"{'Job':16} {'Verdict':13} {'Needs':>10} Trials    Whole After imports, ratio      RAM")
for job in sys.argv[1:] or JOBS:
    with tempfile.TemporaryDirectory() as scratch:
        measure(job, Path(scratch))
