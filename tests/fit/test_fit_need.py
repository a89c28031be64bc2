"""The need, against PyTorch's own allocator on a card with a hard limit."""

import json
import sys

import pytest
from fitting import answer_to, fit, grave_doubts
from forked import run_forked
from harness import MIB, TESTS

SCRIPT = TESTS / "scenarios/fit_training.py"
EXPANDABLE = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}


@pytest.mark.parametrize(
    ("job", "settings"),
    [
        ("varied_lengths", {}),
        pytest.param("varied_lengths", EXPANDABLE, marks=pytest.mark.long),
        pytest.param("decoder", {}, marks=pytest.mark.long),
        pytest.param("convolutions", {}, marks=pytest.mark.long),
    ],
)
def test_a_job_finishes_on_a_card_of_its_need_and_not_on_a_smaller_one(tmp_path, job, settings):
    options = [f"--set={name}={value}" for name, value in settings.items()]
    options += ["--gpu", "1G", "--format", "json", "-o", "answer"]
    result = fit(tmp_path, *options, "--", sys.executable, SCRIPT, job)
    answer = json.loads((tmp_path / "answer").read_text())
    assert (result.returncode, answer["needs_is_whole"]) == (3, True), result.stderr
    peaks = [answer["peak_allocated"], answer["peak_reserved"]]
    assert peaks == list(map(int, result.stdout.split()))
    assert sum(answer["peak"]["parts"].values()) == answer["needs"]

    def run_on(size):
        size = int(size) // MIB
        return run_forked(tmp_path / str(size), SCRIPT.stem, job, SIMGPU_CARDS_MIB=size, **settings)

    assert run_on(answer["needs"]).status == 0
    assert "OutOfMemoryError" in run_on(answer["needs"] * 0.97).stderr


def test_a_python_that_ignores_its_path_computes_no_values_and_so_never_fits(tmp_path):
    program = "import torch; torch.ones(9, device='cuda')"
    answer = answer_to(tmp_path, "--gpu", "t4", "--", sys.executable, "-I", "-c", program)
    assert (answer["verdict"], grave_doubts(answer)) == ("cannot-tell", ["no-values"])
