"""The stand-in for NCCL, between processes."""

import json
import sys

import pytest
from dry_run import notes_in, trial_environment
from harness import MIB, TESTS, run

RANKS = 3
WEIGHTS = 8 * (2048 + 1) * 2048


def run_ranks(folder, count, *cases):
    cards = {"SIMGPU_CARDS_MIB": ",".join(["16000"] * count), "SIMGPU_STATE": folder / "cards"}
    settings = trial_environment(folder) | cards | {"GLOO_SOCKET_IFNAME": "lo"}
    result = run(
        folder, sys.executable, TESTS / "scenarios/nccl_ranks.py", count, *cases, **settings
    )
    assert result.status == 0, result.stderr
    assert notes_in(folder, "unsupported") == []
    return result


def result_of(job, case, rank):
    return json.loads((job.folder / f"{case}-{rank}.json").read_text())


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    return run_ranks(folder, RANKS, "collectives", "collectives_on_cpu", "one_dies")


@pytest.mark.parametrize("rank", range(RANKS))
def test_small_collectives_give_what_gloo_gives(job, rank):
    not_in_gloo = {"reduce_scatter": [0 + 1 + 2 + RANKS * rank], "mean": [2.0]}
    expected = result_of(job, "collectives_on_cpu", rank) | not_in_gloo
    assert result_of(job, "collectives", rank) == expected


@pytest.mark.parametrize("rank", [0, 2])
def test_a_rank_that_dies_gives_the_others_an_error(job, rank):
    assert "Rank 1 has ended" in result_of(job, "one_dies", rank)


def test_nccls_own_memory_is_an_allowance(job):
    notes = notes_in(job.folder, "allowance")
    assert {note["text"] for note in notes} == {"NCCL's kernels and buffers"}
    assert max(note["bytes"] for note in notes) == (742 + 2 * 128) * MIB


@pytest.mark.long
def test_ddp_keeps_all_of_the_optimizer_and_fsdp_a_share(tmp_path):
    job = run_ranks(tmp_path, 4, "trainers")
    for rank in range(4):
        expected = {"ddp": WEIGHTS, "fsdp1": WEIGHTS // 4, "fsdp2": WEIGHTS // 4}
        assert result_of(job, "trainers", rank) == expected
