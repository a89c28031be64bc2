"""The real JAX on the simulated card. Its own accounts and its real settings are the oracles.

XLA waits for 10 s before it gives up on a request, so the trials here run side by side.
"""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from diagnosis import assert_healthy, diagnose, diagnose_and_cure, holding
from frameworks.other_pythons import untraced
from frameworks.xla.jax_jobs import CASES, NEWEST, OLDER, jax_job
from harness import GIB, MIB, line_with, squeezed

FRACTION, DEPRECATED_FRACTION = "XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION"
ALLOCATORS = {
    "default": {},
    "on_demand": {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"},
    "platform": {"XLA_PYTHON_CLIENT_ALLOCATOR": "platform"},
    "cuda_async": {"XLA_PYTHON_CLIENT_ALLOCATOR": "cuda_async"},
}
TWO_CARDS = {"SIMGPU_CARDS_MIB": "16384,16384"}
ROUNDING = 256  # of each array, by XLA's allocator
AT_ONCE = 5

TRIALS = []


def trial(*variants, quick=1):
    """A function of a folder, a release and perhaps a variant. The first `quick` variants run in
    `make test`, with the newest release."""

    def add(function):
        for release in (NEWEST, OLDER):
            for index, variant in enumerate([(one,) for one in variants] or [()]):
                is_quick = release == NEWEST and index < quick
                TRIALS.append(
                    pytest.param(
                        (function, release, *variant),
                        id="-".join([function.__name__, release, *variant]),
                        marks=[] if is_quick else [pytest.mark.long],
                    )
                )
        return function

    return add


def screens_in(run):
    return re.findall(r"^oomtrace: .*?^  Full report: ", run.stderr, re.M | re.S)


def only_failure(verdict):
    (failure,) = verdict.report["failures"]
    assert len(screens_in(verdict.run)) == 1, verdict.run.stderr
    return failure


def at_line(text):
    return f"jax_cases.py:{line_with(CASES, text)}"


@trial()
def live_arrays_are_those_that_jax_lists(folder, release):
    run = assert_healthy(folder, jax_job(release, "every_way", **TWO_CARDS))
    told, devices = run.witness(), run.process()["devices"]
    seen = [
        [device["ordinal"], array["dtype"], array["shape"], array["bytes"]]
        for device in devices
        for array in device["live"]
    ]
    assert sorted(seen) == sorted(told["arrays"])
    for device, stats in zip(devices, told["stats"], strict=True):
        (pool,) = device["pools"]
        assert pool["reserved"] == stats["pool_bytes"]
        assert 0 <= stats["bytes_in_use"] - pool["in_use"] < ROUNDING * len(device["live"])
        assert sum(size or 0 for size in device["ledger"].values()) == 16 * GIB
        assert {array["address"] for array in device["live"]} == {None}
    assert f"600.00 KiB int16[300, 1024] {at_line('from the host')}" in squeezed(run.text())


@trial(*ALLOCATORS)
def a_healthy_run_is_undisturbed(folder, release, allocator):
    job = jax_job(release, "training", **ALLOCATORS[allocator])
    run, plain = assert_healthy(folder / "traced", job), untraced(job).run(folder / "plain")
    assert (run.status, run.stdout, run.stderr) == (plain.status, plain.stdout, plain.stderr)
    told, untraced_told = run.witness(), plain.witness()
    assert (told["step"], told["arrays"]) == (untraced_told["step"], untraced_told["arrays"])
    # XLA frees a scalar on another thread once it has been sent, so the peak may count it or not.
    assert told["stats"][0] == pytest.approx(untraced_told["stats"][0], abs=4 * ROUNDING)
    (headroom,) = run.report()["headroom"]
    (stats,) = told["stats"]
    if allocator in ("default", "cuda_async"):  # the others hand out more than is asked for
        assert headroom["peak"] == pytest.approx(stats["peak_bytes_in_use"], abs=20 * ROUNDING)
    if allocator == "default":
        room = min(stats["bytes_limit"], 16 * GIB - 256 * MIB)
        assert headroom["headroom"] == room - headroom["peak"]
        peak = squeezed(run.text("--at", "peak"))
        assert re.search(r"idle 11\.\d\d GiB \S* ?in JAX's pool", peak)
        assert "temporaries of jit_train_step" in peak


@trial(*ALLOCATORS)
def a_step_that_is_too_large(folder, release, allocator):
    job = jax_job(release, "training", {"rows": 800_000}, **ALLOCATORS[allocator])
    verdict = diagnose(folder, job, "working-set")
    step, figures = verdict.run.witness()["step"], verdict.finding()["figures"]
    assert {part: figures[part] for part in step} == step
    assert only_failure(verdict)["bytes"] == step["temporaries"]
    assert at_line("the training step") in screens_in(verdict.run)[0]
    assert "jit_train_step has arguments" in verdict.words()
    assert verdict.report["notes"] == []
    assert verdict.cure[0] == "pieces"
    verdict.assert_cured()


@trial(*ALLOCATORS)
def a_leak(folder, release, allocator):
    verdict = diagnose_and_cure(
        folder, jax_job(release, "leaking", **ALLOCATORS[allocator]), "growth"
    )
    assert only_failure(verdict)["bytes"] == 512 * MIB
    assert verdict.finding()["figures"]["each_repetition"] == 512 * MIB
    assert at_line("what piles up") in verdict.words()
    assert "history[*]" in verdict.words()
    assert verdict.report["processes"][0]["devices"][0]["roles"]["temporary"]["bytes"] == 0


@trial(quick=0)
def a_leak_of_a_few_large_arrays(folder, release):
    diagnose_and_cure(folder, jax_job(release, "leaking", {"each": 2048}), "growth")


def with_plan(job, finding):
    first, *others = finding["remedies"]
    job = replace(job, knobs={**job.knobs, first["setting"]["name"]: first["setting"]["value"]})
    for remedy in others:
        job = job.with_remedy(remedy)
    return job


@trial(*ALLOCATORS)
def missing_donation(folder, release, allocator):
    job = jax_job(release, "undonated", **ALLOCATORS[allocator])
    verdict = diagnose(folder, job, "not-donated")
    assert verdict.actions == ["donate"]
    assert verdict.finding()["figures"]["donatable"] == 9000 * MIB
    assert only_failure(verdict)["bytes"] == 3000 * MIB
    assert_healthy(folder / "cured", with_plan(job, verdict.finding()))


@trial()
def state_of_many_leaves_is_no_leak(folder, release):
    job = jax_job(release, "many_leaves")
    verdict = diagnose(folder, job)
    assert verdict.causes[0] == "not-donated"
    assert "growth" not in verdict.causes
    assert_healthy(folder / "cured", with_plan(job, verdict.finding()))


@trial(quick=0)
def nor_is_state_that_does_not_fit_as_it_is_made(folder, release):
    job = jax_job(release, "many_leaves", {"with_moments": True}, **{FRACTION: 0.95})
    assert diagnose(folder, job).causes == ["working-set"]


@trial(quick=0)
def an_operation_is_not_told_to_donate(folder, release):
    verdict = diagnose(folder, jax_job(release, "one_operation"), "working-set")
    assert verdict.causes == ["working-set"]


@trial("unset", "deprecated", "new", "on_demand", quick=2)
def the_pools_limit(folder, release, variant):
    settings, variable = {
        "unset": ({}, FRACTION),
        "deprecated": ({DEPRECATED_FRACTION: 0.5}, DEPRECATED_FRACTION),
        "new": ({FRACTION: 0.5}, FRACTION),
        "on_demand": (ALLOCATORS["on_demand"], FRACTION),
    }[variant]
    job = jax_job(release, "one_array", **settings)
    verdict = diagnose_and_cure(folder, job, "allocator-cap")
    assert verdict.cure == ("set-env", f"{variable}=0.95")
    assert only_failure(verdict)["bytes"] == 13 * GIB + MIB
    figures = verdict.finding()["figures"]
    assert figures["limit"] == (8 if variant in ("deprecated", "new") else 12) * GIB
    assert figures["fitting_fraction"] == 0.82


@trial(quick=0)
def the_least_fraction_fits_and_a_hundredth_less_does_not(folder, release):
    verdict = diagnose(folder, jax_job(release, "one_array", **{FRACTION: 0.81}), "allocator-cap")
    least = verdict.finding()["figures"]["fitting_fraction"]
    assert least == 0.82
    assert_healthy(folder / "least", jax_job(release, "one_array", **{FRACTION: least}))
    verdict.assert_cured(1)


@trial("default", "on_demand")
def a_pool_in_pieces(folder, release, allocator):
    job = jax_job(release, "holes", **ALLOCATORS[allocator])
    verdict = diagnose_and_cure(folder, job, "fragmentation")
    assert verdict.finding()["figures"]["missing"] is None


@trial()
def a_caught_failure_in_a_transfer(folder, release):
    job = jax_job(release, "transfer", **ALLOCATORS["cuda_async"])
    verdict = diagnose(folder, job, "working-set")
    run, plain = verdict.run, untraced(job).run(folder / "plain")
    assert (run.status, run.stdout) == (plain.status, plain.stdout)
    assert run.stdout == "caught RESOURCE_EXHAUSTED\n"
    assert run.stderr.index("Full report") < run.stderr.index("after the failure")
    assert only_failure(verdict)["bytes"] == 20 * GIB + MIB
    assert f"float32[20481, 262144] at {at_line('# the transfer')}" in squeezed(run.stderr)
    assert "100.00 MiB float32[100, 262144] kept" in squeezed(run.stderr)


@trial(quick=0)
def an_uncaught_failure_is_undisturbed(folder, release):
    job = jax_job(release, "one_array", {"size": 20_000}, **ALLOCATORS["cuda_async"])
    verdict, plain = (
        diagnose_and_cure(folder, job, "working-set"),
        untraced(job).run(folder / "plain"),
    )

    def without_payloads(text):
        """XLA lists them in any order."""
        return re.sub(r" \[\S+='.*?'\]", "", text)

    assert (verdict.run.status, verdict.run.stdout) == (plain.status, plain.stdout) == (1, "")
    assert without_payloads(verdict.run.stderr).endswith(without_payloads(plain.stderr))


@trial(quick=0)
def a_copy_to_a_full_card(folder, release):
    verdict = diagnose(folder, jax_job(release, "copy_to_a_full_card", **TWO_CARDS), "working-set")
    failure = only_failure(verdict)
    assert (failure["device"], failure["bytes"]) == (1, 7000 * MIB)


@trial("cuda_async", "default")
def a_step_on_two_cards_fails_once(folder, release, allocator):
    job = jax_job(release, "on_two_cards", **TWO_CARDS, **ALLOCATORS[allocator])
    assert only_failure(diagnose(folder, job, "working-set"))["bytes"] == 20_000 * MIB


@trial()
def a_loop_that_never_looks_is_reported_once(folder, release):
    job = jax_job(release, "never_looking", **ALLOCATORS["cuda_async"])
    verdict = diagnose(folder, job, "working-set")
    assert len(verdict.report["failures"]) == 3
    assert len(screens_in(verdict.run)) == 1


@trial()
def a_failure_after_the_dispatch_has_returned(folder, release):
    job = jax_job(release, "read_on_another_thread", PJRT_GPU_ENABLE_ASYNC_DISPATCH=1)
    verdict = diagnose(folder, job, "working-set")
    stderr = verdict.run.stderr
    assert only_failure(verdict)["bytes"] == 20_000 * MIB
    assert stderr.index("Full report") < stderr.index("after the failure")
    assert "jit_widen has arguments 100.00 MiB" in verdict.words()
    assert "dispatched before the failure was seen" in verdict.words()
    assert verdict.ledger["tensors"] == pytest.approx(100 * MIB, abs=ROUNDING)


@trial()
def no_dispatch_waits_for_the_card(folder, release):
    job = jax_job(release, "with_a_busy_card", SIMGPU_KERNEL_MS=3600 * 1000)
    run = assert_healthy(folder, job)
    assert run.stdout == "not ready\n"
    assert [array["shape"] for array in run.device()["live"] if array["shape"]] == [[1024]]


@trial(quick=0)
def a_failure_while_compiling(folder, release):
    verdict = diagnose_and_cure(folder, jax_job(release, "autotuning", XLA_FLAGS=""), "working-set")
    assert only_failure(verdict)["bytes"] == pytest.approx(8 * GIB, rel=0.01)


@trial()
def preallocation_starves_a_library(folder, release):
    verdict = diagnose_and_cure(folder, jax_job(release, "beside_a_library"), "reservation")
    assert verdict.finding()["figures"]["set_aside"] == 12 * GIB
    assert "Its arrays took 500.00 MiB" in verdict.words()
    assert verdict.remedy(1)["value"].startswith(f"{FRACTION}=")
    verdict.assert_cured(1)


@trial("one_array", "another_library", quick=0)
def preallocation_starves_a_process(folder, release, case):
    job = jax_job(release, "beside_a_process", {"case": case})
    diagnose_and_cure(folder, job, "reservation")


@trial(quick=0)
def a_stranger_holds_the_card(folder, release):
    cards = {"SIMGPU_CARDS_MIB": 16384, "SIMGPU_STATE": folder / "cards"}
    job = jax_job(release, "one_array", {"size": 8000}, **cards)
    with holding(folder / "stranger", "alloc:10240", traced=False, **cards) as pid:
        verdict = diagnose(folder, job, "other-process")
    assert verdict.cure == ("stop-process", pid)
    assert only_failure(verdict)["bytes"] == 8000 * MIB
    assert_healthy(folder / "alone", job)


@pytest.fixture(scope="module")
def outcomes(request, tmp_path_factory):
    chosen = [
        item.callspec.params["one"]
        for item in request.session.items
        if getattr(item, "function", None) is test_with_jax
    ]
    with ThreadPoolExecutor(AT_ONCE) as workers:
        yield {
            one: workers.submit(one[0], tmp_path_factory.mktemp("jax"), *one[1:]) for one in chosen
        }
        workers.shutdown(cancel_futures=True)


@pytest.mark.parametrize("one", TRIALS)
def test_with_jax(outcomes, one):
    outcomes[one].result()
