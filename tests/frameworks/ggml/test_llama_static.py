"""In a program that has llama.cpp linked in, its throw is the only sign of a failure."""

import signal

import pytest
from harness import PROGRAMS, run


@pytest.mark.parametrize(
    ("message", "is_reported"), [("unable to allocate CUDA0 buffer", True), ("no such file", False)]
)
def test_only_an_error_about_allocation_is_reported_before_the_crash(
    tmp_path, message, is_reported
):
    crashed = run(tmp_path, PROGRAMS / "static_llama", message)
    assert crashed.status == -signal.SIGSEGV
    assert crashed.stderr.endswith(f"caught: {message}\n")
    assert ("the model's weights do not fit" in crashed.stderr) == is_reported
    assert crashed.report()["findings"][0]["cause"] == "weights"
