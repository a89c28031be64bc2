"""The real CuPy on the simulated card. Its pool's own accounts are the oracle."""

import re
from pathlib import Path

import pytest
from diagnosis import assert_healthy, diagnose, diagnose_and_cure
from frameworks.other_pythons import job_in, untraced
from harness import MIB, line_with, squeezed

pytestmark = pytest.mark.long
CASES = Path(__file__).with_name("cupy_cases.py")
LIMIT = "CUPY_GPU_MEMORY_LIMIT"


def cupy_job(case, knobs=None, **settings):
    return job_in("cupy", CASES, case, knobs, SIMGPU_CARDS_MIB=8192, **settings)


def pools_of(report):
    return {pool["framework"]: pool for pool in report["processes"][0]["devices"][0]["pools"]}


def assert_as_cupy_counts(run):
    pool, told = pools_of(run.report())["cupy"], run.witness()
    assert (pool["in_use"], pool["reserved"]) == (told["used"], told["total"])


def without_pools_line(traceback):
    """With a hook, CuPy's pool makes the same call from another line."""
    return re.sub(r"line \d+(, in \S*SingleDeviceMemoryPool.malloc)", r"\1", traceback)


def test_a_healthy_run_has_no_finding(tmp_path):
    run = assert_healthy(tmp_path, cupy_job("healthy"))
    assert run.stderr == ""
    assert pools_of(run.report("--at", "peak"))["cupy"]["in_use"] == run.witness()["total"]


@pytest.mark.parametrize("case", ["healthy", "named", "leaking", "on_a_thread"])
def test_the_program_notices_nothing(tmp_path, case):
    job = cupy_job(case)
    traced, plain = job.run(tmp_path / "traced"), untraced(job).run(tmp_path / "plain")
    assert (traced.status, traced.stdout) == (plain.status, plain.stdout)
    assert without_pools_line(traced.stderr).endswith(without_pools_line(plain.stderr))


def test_a_caught_failure_has_shapes_and_names(tmp_path):
    verdict = diagnose(tmp_path, cupy_job("named"), "oversized-tensor")
    (failure,) = verdict.report["failures"]
    assert (failure["bytes"], failure["outcome"]) == (5 * 20_000 * 20_000 * 8, "raised")
    screen = squeezed(verdict.run.stderr)
    line = line_with(CASES, '"complex64"')
    assert f"Asked for 14.90 GiB complex64[5, 20000, 20000] at cupy_cases.py:{line} " in screen
    assert "uint16[1000, 1024, 1024] scan.volume" in screen
    assert "float64[3000, 50000] tables['weights']" in screen
    assert "float32[700, 256, 1024] corner (a view of it)" in screen
    assert verdict.report["notes"] == []
    assert_as_cupy_counts(verdict.run)


@pytest.mark.parametrize("limit", ["25%", str(2000 * MIB), "2_000_000_000"])
def test_a_limit_from_the_environment_is_lifted_there(tmp_path, limit):
    verdict = diagnose_and_cure(tmp_path, cupy_job("limited", **{LIMIT: limit}), "allocator-cap")
    assert verdict.cure == ("set-env", f"{LIMIT}=100%")
    assert verdict.finding()["figures"]["reserved"] == 1500 * MIB


@pytest.mark.parametrize("settings", [{}, {LIMIT: "90%"}])
def test_a_limit_from_the_program_is_lifted_there(tmp_path, settings):
    job = cupy_job("limited", {"limit": 2000}, **settings)
    verdict = diagnose_and_cure(tmp_path, job, "allocator-cap")
    assert "set_limit(fraction=1)" in verdict.words()
    assert verdict.finding()["figures"]["limit"] == 2000 * MIB


def test_a_limit_is_not_the_root_on_a_card_that_is_too_small_anyway(tmp_path):
    verdict = diagnose(tmp_path, cupy_job("one_large_array", **{LIMIT: "50%"}), "oversized-tensor")
    assert verdict.finding("allocator-cap")["only_contributes"]


@pytest.mark.parametrize("settings", [{}, {LIMIT: "50%"}])
def test_a_leak_is_the_root_with_or_without_a_limit(tmp_path, settings):
    verdict = diagnose_and_cure(tmp_path, cupy_job("leaking", **settings), "growth")
    assert "history[*]" in verdict.words()
    assert f"cupy_cases.py:{line_with(CASES, 'state = state * 2')}" in verdict.words()


@pytest.mark.parametrize(
    ("case", "cause"), [("one_large_array", "oversized-tensor"), ("fragmented", "fragmentation")]
)
def test_the_first_advice_cures(tmp_path, case, cause):
    assert "torch" not in diagnose_and_cure(tmp_path, cupy_job(case), cause).words().lower()


def test_another_thread_is_seen(tmp_path):
    verdict = diagnose(tmp_path, cupy_job("on_a_thread"), "oversized-tensor")
    assert "float32[3000, 256, 1024] own" in squeezed(verdict.run.stderr)


def test_the_arrays_of_a_dropped_pool_go_with_their_memory(tmp_path):
    assert_as_cupy_counts(diagnose(tmp_path, cupy_job("dropped_pool")).run)


def test_without_its_pool_the_drivers_view_is_given_and_said_to_be(tmp_path):
    verdict = diagnose(tmp_path, cupy_job("without_a_pool"), "oversized-tensor")
    assert "This CuPy, or its allocator setting, did not report" in squeezed(verdict.run.stderr)


def test_it_is_told_apart_from_pytorch(tmp_path):
    verdict = diagnose_and_cure(tmp_path, cupy_job("beside_torch"), "idle-cache")
    assert "Call torch.cuda.empty_cache()" in verdict.words()
    in_use = {name: pool["in_use"] for name, pool in pools_of(verdict.report).items()}
    assert in_use == {"torch": 1000 * MIB, "cupy": 500 * MIB}
    screen = squeezed(verdict.run.stderr)
    assert "weights 1000.00 MiB (1 tensor), grid 500.00 MiB (1 array)" in screen


def test_its_idle_blocks_are_blamed_when_pytorch_is_refused(tmp_path):
    verdict = diagnose_and_cure(tmp_path, cupy_job("before_torch"), "idle-cache")
    assert "Call cupy.get_default_memory_pool().free_all_blocks()" in verdict.words()
