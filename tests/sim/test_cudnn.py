"""PyTorch's layers on the stand-in for cuDNN."""

import json

import pytest
from dry_run import notes_in
from forked import run_forked
from harness import MIB

pytestmark = pytest.mark.torch


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cudnn")
    (folder / "notes").touch()
    return folder


@pytest.fixture(scope="module")
def results(folder):
    run = run_forked(
        folder, "cudnn_layers", SIMGPU_CAPABILITY="9.0", OOMTRACE_FIT_NOTES=folder / "notes"
    )
    assert run.status == 0, run.stderr
    return json.loads(run.stdout)


@pytest.mark.parametrize("mode", ["benchmark", "deterministic"])
def test_each_layer_goes_through_cudnn_and_gives_the_shape_that_the_cpu_gives(results, mode):
    assert len(results[mode]) == 16
    for name, layer in results[mode].items():
        assert layer["shape"] == layer["shape on the CPU"], name
        assert "Cudnn" in layer["backward"] or "Convolution" in layer["backward"], name


def test_a_convolution_copies_what_tensor_cores_cannot_read(results):
    workspaces = results["convolution workspaces"]
    weights = 64 * 64 * 3 * 3
    assert workspaces["float"] == 2 * 8 * MIB + 4 * weights
    assert workspaces["half"] == 2 * 8 * MIB + 2 * weights
    assert workspaces["channels last"] == workspaces["no TF32"] == 0


def test_a_benchmark_does_not_fill_the_card(results):
    assert results["convolution workspaces"]["benchmark"] == 2 * 32 * MIB + 4 * 64 * 64 * 3 * 3


def test_a_convolution_does_without_a_workspace_that_does_not_fit(results):
    assert results["convolution workspaces"]["no room"] == 0


def test_reserves_equal_those_of_a_real_card(results):
    """The figures are from https://github.com/pytorch/pytorch/issues/2895."""
    assert results["reserves"] == {"lstm": 736_000_000, "gru": 864_000_000}


def test_recurrent_weights_have_no_gap_or_overlap(results):
    assert results["weights lie together"]


def test_attention_accumulates_a_gradient_and_stores_no_scores(results):
    rows = 2 * 8 * 4096
    assert results["attention workspace"] == 4 * rows * (64 + 1)


def test_only_a_workspace_that_was_used_is_an_allowance(results, folder):
    largest = {note["text"]: note["bytes"] for note in notes_in(folder, "allowance")}
    workspaces = results["convolution workspaces"]
    assert largest["cuDNN's workspace for a convolution"] == max(workspaces.values())
    assert largest["cuDNN's reserve for a recurrent network"] == max(results["reserves"].values())
    assert notes_in(folder, "unsupported") == []
