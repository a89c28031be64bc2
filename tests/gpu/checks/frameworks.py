"""Triton, CuPy and JAX, each of which reaches the driver in its own way."""

from gpu.checks.figures import assert_as_pytorch_saw_it, assert_near, live_mib
from gpu.machine import MIB, NotHereError, check


@check(share=16)
def a_triton_kernel_is_undisturbed(machine):
    machine.require("torch", "triton")
    # The simulated card computes nothing, so there Triton runs the kernel on the CPU.
    job = machine.job("frameworks", "with_triton", TRITON_INTERPRET=str(+machine.card["simulated"]))
    if "lacks" in job.notes:
        raise NotHereError(f"Triton needs {job.notes['lacks']}")
    assert job.expect(1).notes == {"is_right": True}, job.notes or job.stderr[-500:]
    assert job.failure["outcome"] == "raised"
    assert_as_pytorch_saw_it(job.device, job.witness())


@check(share=5)
def a_failure_in_cupy_is_reported(machine):
    machine.require("cupy")
    job = machine.job("frameworks", "with_cupy").expect(1)
    assert "OutOfMemoryError" in job.stderr, job.stderr[-500:]
    assert job.failure["bytes"] == job.notes["asked"]
    assert "with_cupy" in [frame["function"] for frame in job.failure["stack"]]
    assert {100, 200} <= set(live_mib(job.device)), live_mib(job.device)
    assert_near("free memory", job.device["ledger"]["free"], job.notes["free"])


@check(share=6)
def the_arrays_and_the_limit_of_cupy_are_seen(machine):
    machine.require("cupy")
    job = machine.job("frameworks", "with_cupys_pool").expect(0)
    machine.keep(**job.notes)
    assert job.notes["sum"] == 2 * MIB or machine.card["simulated"], job.notes
    assert job.failure["shape"] == [300, MIB], job.failure
    (pool,) = job.device["pools"]
    assert (pool["in_use"], pool["reserved"]) == (job.notes["used"], job.notes["total"]), pool
    largest = job.device["live"][0]
    assert (largest["name"], largest["shape"]) == ("volume", [64, 1024, 1024]), largest
    job.expect_cause("allocator-cap")


@check(share=16)
def jax_is_blamed_for_its_reservation(machine):
    machine.require("jax")
    machine.require_card_to_fill()
    job = machine.job("frameworks", "with_jax")
    if "lacks" in job.notes:
        raise NotHereError(f"JAX has no {job.notes['lacks']}")
    machine.keep(**job.expect(1).notes)
    assert job.notes.get("status") == 2, job.stderr[-500:]
    assert "JAX (XLA) took" in job.expect_cause("reservation")["summary"], job.report["findings"]
