"""The real onnxruntime on the simulated card. Its own errors are the oracle."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from diagnosis import assert_healthy, diagnose
from frameworks.other_pythons import job_in, untraced
from harness import MIB

pytestmark = pytest.mark.long
CASES = Path(__file__).with_name("onnxruntime_cases.py")
EXACT = {"arena_extend_strategy": "kSameAsRequested"}
SHRINKING = {"memory.enable_memory_arena_shrinkage": "gpu:0"}
TENSOR_MIB = 4413  # three fit on the card, but not in powers of two


def onnx_job(case, card=16384, **knobs):
    return job_in("onnxruntime", CASES, case, knobs, SIMGPU_CARDS_MIB=card)


def assert_first_advice_cures(verdict):
    remedies = verdict.finding()["remedies"]
    chosen = (
        [each for each in remedies if each["in_plan"]] if remedies[0]["in_plan"] else remedies[:1]
    )
    knobs = dict(verdict.job.knobs)
    for remedy in chosen:
        setting = remedy["setting"] or {"name": remedy["action"], "value": True}
        knobs[setting["name"]] = setting["value"]
    assert_healthy(verdict.run.folder.with_name("cured"), replace(verdict.job, knobs=knobs))


def size_in_its_error(run):
    return int(re.search(r"requested (?:buffer of size|bytes of) (\d+)", run.stderr)[1])


def test_a_doubling_arena_is_blamed_with_the_true_size_and_the_node(tmp_path):
    verdict = diagnose(tmp_path, onnx_job("once", mib=TENSOR_MIB), "doubling-arena")
    (failure,) = verdict.report["failures"]
    assert failure["bytes"] == size_in_its_error(verdict.run) == TENSOR_MIB * MIB
    assert verdict.finding()["figures"]["missing"] == failure["bytes"] - verdict.ledger["free"]
    assert "The Add node /encoder/layer.0/Add" in verdict.words()
    assert_first_advice_cures(verdict)


@pytest.mark.parametrize("options", [{}, EXACT, SHRINKING])
def test_a_failure_at_its_own_limit_is_reported(tmp_path, options):
    job = onnx_job("once", mib=TENSOR_MIB, gpu_mem_limit=6 * 10**9, **options)
    verdict = diagnose(tmp_path, job, "allocator-cap")
    assert verdict.report["failures"][0]["bytes"] == size_in_its_error(verdict.run)
    assert ("exact-growth" in verdict.actions) == (options != EXACT)
    assert_first_advice_cures(verdict)


@pytest.mark.parametrize("options", [{}, EXACT, EXACT | SHRINKING])
def test_an_input_that_cannot_fit_is_not_blamed_on_the_arena(tmp_path, options):
    verdict = diagnose(tmp_path, onnx_job("once", mib=6000, **options), "working-set")
    assert verdict.finding()["figures"]["in_use"] >= 12_000 * MIB
    assert_first_advice_cures(verdict)


def test_a_limit_only_contributes_on_a_card_that_is_too_small_anyway(tmp_path):
    job = onnx_job("once", mib=9000, gpu_mem_limit=12 * 10**9)
    assert diagnose(tmp_path, job, "working-set").finding("allocator-cap")["only_contributes"]


@pytest.mark.parametrize(
    ("sizes", "cause"), [([2000, 4000], "working-set"), (list(range(100, 2000, 50)), "growth")]
)
def test_regions_that_smaller_inputs_left_are_given_back(tmp_path, sizes, cause):
    verdict = diagnose(tmp_path, onnx_job("rising", sizes=sizes, **EXACT), cause)
    assert verdict.actions[0] == "empty-cache"
    assert_first_advice_cures(verdict)


def test_sessions_that_pile_up_are_a_leak(tmp_path):
    verdict = diagnose(tmp_path, onnx_job("new_session_each_time"), "growth")
    assert "one session" in verdict.words()
    assert_first_advice_cures(verdict)


def test_weights_that_do_not_fit_are_told_from_a_run(tmp_path):
    verdict = diagnose(tmp_path, onnx_job("loading", card=1000, mib=900), "working-set")
    assert verdict.actions == ["smaller-model"]


def test_a_caught_failure_is_reported_and_changes_nothing(tmp_path):
    verdict = diagnose(tmp_path, onnx_job("serving"))
    plain = untraced(verdict.job).run(tmp_path / "plain")
    assert (verdict.run.status, verdict.run.stdout) == (plain.status, plain.stdout)
    assert plain.stdout == "served 100\nrefused 9000 Fail\nserved 100\n"
    assert [failure["bytes"] for failure in verdict.report["failures"]] == [9000 * MIB]


@pytest.mark.parametrize("options", [{"mib": 4000}, {"mib": 3000, "gpu_mem_limit": 10**10}])
def test_a_refusal_that_it_deals_with_itself_is_no_failure(tmp_path, options):
    run = assert_healthy(tmp_path, onnx_job("repeated", **options, **EXACT))
    assert "oomtrace" not in run.stderr


def test_each_error_of_the_c_api_is_one_failure(tmp_path):
    verdict = diagnose(tmp_path, onnx_job("through_the_c_api", mib=TENSOR_MIB), "doubling-arena")
    assert [failure["bytes"] for failure in verdict.report["failures"]] == [TENSOR_MIB * MIB] * 2
    assert verdict.run.stdout == untraced(verdict.job).run(tmp_path / "plain").stdout
