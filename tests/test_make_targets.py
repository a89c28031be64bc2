"""The demo, and as much of the real-GPU check as a simulated card can run."""

import os
import re
import sys

import pytest
from harness import BUILD, ROOT, TESTS, execute, run


@pytest.mark.parametrize(("has_torch", "asked"), [(True, "float32["), (False, "cuMemAlloc")])
def test_the_demo_shows_a_report_and_says_what_it_ran_on(tmp_path, has_torch, asked):
    env = {
        "PATH": "/usr/bin:/bin",
        "PYTHONNOUSERSITE": "1",
        "CUDA_VISIBLE_DEVICES": "",
        "OOMTRACE_DIR": str(tmp_path),
        "OOMTRACE_CACHE": os.path.dirname(sys.prefix) if has_torch else str(tmp_path),
    }
    result = execute([ROOT / "scripts/demo.sh", os.path.relpath(BUILD, ROOT)], ROOT, env)
    assert result.returncode == 0
    assert "on a simulated GPU" in result.stdout
    assert "oomtrace: GPU 0 ran out of memory" in result.stderr
    assert asked in result.stderr


CHECK = """
import sys
from pathlib import Path
sys.path.insert(0, sys.argv[1])
import check
machine = check.Machine(Path(sys.argv[2]), Path.cwd())
print(machine.describe())
print(*check.attempt(check.blocks_equal_the_snapshot_with_expandable_segments, machine))
print(*check.attempt(check.the_logits_copy_is_named, machine))
print(check.what_recording_adds_to_a_step(machine, rounds=2))
"""


def test_the_gpu_check_names_its_card_and_admits_what_it_could_not_run(tmp_path):
    settings = {"traced": False, "preload": ["libruntime.so"], "SIMGPU_STATE": tmp_path / "cards"}
    result = run(tmp_path, sys.executable, "-c", CHECK, TESTS / "gpu", BUILD, **settings)
    card, training, logits, step = result.stdout.splitlines()
    assert card.startswith("Simulated GPU")
    assert training.startswith("ok ")
    assert logits == "NOT RUN needs over 22000 MiB free"
    assert re.fullmatch(r"[\d.]+x \(.*\) of [\d.]+ ms \(.*\)", step)
