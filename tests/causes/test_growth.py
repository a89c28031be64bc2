"""Memory that grows from step to step, and healthy runs that look like it."""

import random
import re

import pytest
from diagnosis import assert_healthy, detect, diagnose, diagnose_and_cure, steps_job, torch_job
from harness import MIB, TESTS, line_with
from hazards.support import stop_the_clock

SCRIPT = TESTS / "scenarios/growth.py"


def job(case, knobs=None, **settings):
    return torch_job("growth", case, knobs, **settings)


@pytest.mark.parametrize("seed", range(4))
def test_stored_losses_keep_their_graphs(tmp_path, seed):
    chance = random.Random(seed)
    depth, count = chance.randrange(2, 30), chance.choice([2048, 4096, 8192])
    card = chance.randrange(5, 40) * depth * count // 64 + 1000
    first = job("stored_losses", {"depth": depth, "count": count}, SIMGPU_CARDS_MIB=card)
    verdict = diagnose_and_cure(tmp_path, first, "growth")
    each_mib = 2 * depth * count * 2048 * 4 / MIB  # each layer saves its input and its result
    size, unit = re.search(r"Each repetition leaves about (\S+) (\w+)", verdict.words()).groups()
    assert float(size) * {"MiB": 1, "GiB": 1024}[unit] == pytest.approx(each_mib, rel=0.01)
    assert "held by the autograd graph behind history[*], in stored_losses()" in verdict.words()
    assert verdict.actions == ["detach"]


def test_the_order_of_records_decides_where_their_times_are_equal(tmp_path):
    verdict = diagnose(tmp_path, job("cache_from_step_20"), "growth")
    stop_the_clock(verdict.run.file("*.oomtrace"))
    assert verdict.run.report()["findings"][0]["advice"] == verdict.finding()["advice"]


def test_a_running_total_of_losses_is_not_a_deep_model(tmp_path):
    verdict = diagnose_and_cure(tmp_path, job("running_total"), "growth")
    assert "Add loss.item() to total" in verdict.words()


@pytest.mark.parametrize("names", ["on", "off"])
def test_a_leak_that_begins_late_is_dated(tmp_path, names):
    verdict = diagnose_and_cure(tmp_path, job("cache_from_step_20", OOMTRACE_NAMES=names), "growth")
    assert "about 100.00 MiB more in use" in verdict.words()
    assert f"It comes from growth.py:{line_with(SCRIPT, '# the cached line')} (" in verdict.words()
    # Long runs are looked at several repetitions at a time.
    assert any(f"since repetition {number} of" in verdict.words() for number in (21, 22))
    assert ("It is held by cache[*]" in verdict.words()) == (names == "on")
    floors = [stretch["floor"] for stretch in verdict.brief["repetitions"]["floors"]]
    assert floors[2] == floors[5] < floors[-2] < floors[-1]


def test_a_leak_is_found_in_a_compacted_trace(tmp_path):
    first = job("cache_from_step_20", {"mib": 2, "steps": 4500}, OOMTRACE_MAX_SIZE="1M")
    verdict = diagnose(tmp_path, first, "growth")
    assert verdict.brief["processes"][0]["detail_from"]
    assert "about 2.00 MiB more in use" in verdict.words()
    assert verdict.remedy()["frees"] > 7000 * MIB


def test_one_block_that_grows_each_time(tmp_path):
    verdict = diagnose_and_cure(tmp_path, job("ever_longer_context"), "growth")
    assert "Cap the length of context, which is made anew and larger each time" in verdict.words()


@pytest.mark.parametrize(("pooled", "names"), [(False, "on"), (False, "off"), (True, "on")])
def test_a_leak_in_a_server_is_not_its_threads_scratch_memory(tmp_path, pooled, names):
    first = job("server_with_a_cache", {"pooled": pooled}, OOMTRACE_NAMES=names)
    verdict = diagnose_and_cure(tmp_path, first, "growth")
    assert "concurrent-temporaries" not in verdict.causes


def test_a_few_large_results_are_growth(tmp_path):
    verdict = diagnose_and_cure(tmp_path, job("a_few_large_results"), "growth")
    assert "since repetition 1 of 5" in verdict.words()
    assert verdict.remedy()["frees"] == 4 * 1800 * MIB


def test_a_leak_goes_before_the_reservation_beside_it(tmp_path):
    verdict = diagnose_and_cure(tmp_path, job("leak_beside_a_kv_cache"), "growth")
    assert verdict.causes == ["growth", "reservation"]


def test_a_smaller_batch_is_not_ruled_out_for_a_models_cache(tmp_path):
    verdict = diagnose_and_cure(tmp_path, job("decoding"), "growth")
    assert "Generate fewer tokens" in verdict.words()
    assert "A smaller batch" not in verdict.words()


def test_a_retry_inside_the_except_block(tmp_path):
    first = job("retry_inside_except")
    verdict = diagnose(tmp_path, first, "growth")
    assert "held by the traceback of the exception being handled" in verdict.words()
    again = first.with_remedy(verdict.remedy()).run(tmp_path / "again")
    assert (again.status, len(again.report()["failures"])) == (0, 1)  # only the first attempt


def test_dead_cycles(tmp_path):
    verdict = diagnose_and_cure(tmp_path, job("cycles"), "growth")
    assert "<Request>.buffer, in a cycle" in verdict.words()


@pytest.mark.parametrize("mib", [30, 211, 700])
def test_a_leak_without_pytorch(tmp_path, mib):
    def steps(free=False):
        return " ".join([f"alloc:{mib}" + f" free:{n}" * free for n in range(9000 // mib)])

    verdict = diagnose_and_cure(tmp_path, steps_job(steps), "growth")
    assert f"about {mib}.00 MiB more in use" in verdict.words()


@pytest.mark.parametrize(
    "case", ["steady_training", "warm_up", "bounded_cache", "retry_after_a_flush"]
)
def test_a_healthy_run_gives_no_finding(tmp_path, case):
    run = assert_healthy(tmp_path, job(case))
    assert run.report("--at", "peak")["findings"] == []
    assert "oomtrace" not in run.stderr
    assert bool(run.process()["refusal_count"]) >= (case == "retry_after_a_flush")
    found = detect("growth", run.file("*.oomtrace"))
    assert found["weight"] == "absent"
    assert found["repetitions"] >= 4, "the rule had no steps to compare"


def test_a_leak_is_found_in_a_run_that_ends_well(tmp_path):
    run = assert_healthy(tmp_path, job("cache_from_step_20", {"steps": 50}))
    found = detect("growth", run.file("*.oomtrace"))
    assert found["weight"] == "root"
    assert found["each_repetition"] == pytest.approx(100 * MIB, rel=0.05)
