"""PyTorch on the stand-in runtime."""

import json
import sys

import pytest
from dry_run import notes_in, trial_environment
from harness import TESTS, run

SCENARIO = TESTS / "scenarios/simulated_calls.py"
CASES = ["large_model", "copies", "reused_block", "card", "side_stream_in_graph", "data_parallel"]
CARDS = {
    "SIMGPU_CARDS_MIB": "81051,81051",
    "SIMGPU_NAME": "Tesla T4",
    "SIMGPU_CAPABILITY": "7.5",
    "SIMGPU_SMS": 40,
}


def results_of(folder, cases, doubts=(), **settings):
    settings = trial_environment(folder) | CARDS | {"SIMGPU_STATE": folder / "cards"} | settings
    result = run(folder, sys.executable, SCENARIO, *cases, **settings)
    assert result.status == 0, result.stderr
    assert notes_in(folder, "unsupported") == []
    for words, note in zip(doubts, notes_in(folder, "doubt"), strict=True):
        assert words in note["text"]
    return json.loads(result.stdout)


@pytest.fixture(
    scope="module",
    params=[
        "",
        pytest.param("expandable_segments:True", marks=pytest.mark.long),
        pytest.param("backend:cudaMallocAsync", marks=pytest.mark.long),
    ],
)
def seen(tmp_path_factory, request):
    """With no agent, so that values come from the simulator alone."""
    folder = tmp_path_factory.mktemp("runtime")
    return results_of(folder, CASES, PYTHONPATH="", PYTORCH_CUDA_ALLOC_CONF=request.param)


def test_small_copies_are_real_and_large_ones_leave_zeros(seen):
    assert seen["copies"] == {
        "small": [7],
        "overwritten": [0],
        "to the host": [[0], [0]],
        "filled": [9, 9, 0],
        "pinned": [False, True],
    }


def test_a_reused_block_holds_nothing_of_the_last_tensor(seen):
    assert seen["reused_block"] == {"is reused": True, "holds": [0]}


def test_copies_of_41_gib_take_almost_no_ram(seen):
    assert seen["large_model"]["growth_mib"] < 100


def test_the_named_card_runs_topk_the_jiterator_and_the_profiler(seen):
    assert seen["card"] == {
        "properties": ["Tesla T4", 7, 5, 40, 1024],
        "count": 2,
        "shapes": [[8, 50], [8]],
        "is profiled": True,
    }


def test_a_stream_that_waits_for_a_capture_is_in_it_until_it_ends(seen):
    assert seen["side_stream_in_graph"] == [True, False]


def test_one_thread_drives_nccl_on_two_cards(seen):
    assert seen["data_parallel"] == {"second card": True, "sums": [[3.0], [3.0]]}


@pytest.mark.long
def test_a_compiled_function_needs_no_memory_for_what_it_fuses(tmp_path):
    caches = {"TORCHINDUCTOR_CACHE_DIR": tmp_path / "inductor", "TMPDIR": tmp_path}
    assert results_of(tmp_path, ["compiled"], **caches) == {"compiled": [3, 1]}


@pytest.mark.long
@pytest.mark.parametrize(("capability", "is_served"), [("8.9", True), ("7.0", False)])
def test_cub_runs_on_a_card_that_pytorch_was_not_compiled_for(tmp_path, capability, is_served):
    doubts = [] if is_served else ["has no kernels for compute capability 7.0"]
    seen = results_of(tmp_path, ["running_total"], doubts, SIMGPU_CAPABILITY=capability)
    assert seen == {"running_total": 1024}


@pytest.mark.long
def test_a_model_runs_without_its_kernels_from_the_hub(tmp_path):
    doubts = ["Kernels from the Hugging Face Hub are not on this machine"]
    seen = results_of(tmp_path, ["pretrained"], doubts, HF_HUB_OFFLINE=1, SIMGPU_CAPABILITY="8.9")
    assert seen == {"pretrained": [2, 8, 96]}
