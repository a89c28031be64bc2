"""JAX's feed, with a pool that takes only what it uses, so that any card will do."""

from gpu.machine import NotHereError, check

SETTINGS = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "XLA_FLAGS": "--xla_gpu_autotune_level=0"}


def jax_job(machine, case, traced=True, **settings):
    machine.require("jax")
    job = machine.job("xla", case, traced=traced, **SETTINGS, **settings)
    if "lacks" in job.notes:
        raise NotHereError(f"JAX has no {job.notes['lacks']}")
    return job.expect(0)


@check(share=18)
def the_arrays_and_the_failing_step_of_jax_are_seen(machine):
    job = jax_job(machine, "failing")
    machine.keep(**job.notes)
    assert job.failure["bytes"] == job.notes["asked"], job.failure["bytes"]
    assert len(job.report["failures"]) == 1, job.report["failures"]
    assert job.stderr.index("Full report: ") < job.stderr.index("caught"), "the report came late"
    arrays = [array for array in job.device["live"] if array["shape"]]
    seen = [[array["dtype"], array["shape"]] for array in arrays]
    assert sorted(seen) == sorted(job.notes["arrays"]), f"the arrays are {seen}"
    assert {array["name"] for array in arrays} == {"table", "state"}, arrays
    assert job.device["reserved"] == job.notes["stats"]["pool_bytes"], job.device["pools"]
    assert "jit_widen has arguments" in " ".join(job.expect_cause("working-set")["evidence"])


@check(share=8)
def the_feed_does_not_make_jax_wait(machine):
    # A real driver ignores the setting.
    plain = jax_job(machine, "running_ahead", traced=False, SIMGPU_KERNEL_MS="100")
    if plain.notes["was_ready"]:
        raise NotHereError("JAX does not run ahead of this card even untraced")
    job = jax_job(machine, "running_ahead", SIMGPU_KERNEL_MS="100")
    assert not job.notes["was_ready"], "a dispatch waited for the card"
    assert job.device["timeline"]["tensors"]["peak"], "the feed saw no array"
