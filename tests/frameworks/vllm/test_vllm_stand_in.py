"""A small program that makes vLLM's calls. It prints its own sizes, which are the oracle."""

import json
import re
import sys
from pathlib import Path

import pytest
from diagnosis import holding
from forked import run_forked
from harness import GIB, run, squeezed
from vllm_advice import cache_bytes, first_advice, root_of


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.long)


STAND_IN = Path(__file__).with_name("stand_in")
RELEASES = pytest.mark.parametrize("release", ["new", slow("old")])
TOKEN_BYTES = 65536


class Job:
    def __init__(self, folder):
        self.folder, self.runs, self.scenario, self.arguments = folder, 0, "generate", {}
        self.card = {"SIMGPU_CARDS_MIB": 16384, "SIMGPU_STATE": folder / "cards"}

    def run(self, settings=None, **arguments):
        self.runs += 1
        words = (self.scenario, json.dumps({**self.arguments, **arguments}))
        folder, settings = self.folder / str(self.runs), {**self.card, **(settings or {})}
        return run_forked(folder, "stand_in_job", *words, path=(STAND_IN,), **settings)

    def run_afresh(self, **settings):
        self.runs += 1
        words = (STAND_IN / "stand_in_job.py", self.scenario, json.dumps(self.arguments))
        folder, settings = self.folder / str(self.runs), {**self.card, **settings}
        return run(folder, sys.executable, *words, preload=["libruntime.so"], **settings)

    def fail(self, cause, **arguments):
        self.arguments.update(arguments)
        self.failed = self.run()
        assert self.failed.status == 1
        return root_of(self.failed, cause)

    def finish(self, **arguments):
        ran = self.run(**arguments)
        assert (ran.status, ran.stderr) == (0, "Starting the engine\n")
        assert ran.report()["findings"] == []
        return ran

    def cure(self, cause, **arguments):
        """Returns the first advice, which has made the job finish."""
        self.root = self.fail(cause, **arguments)
        advice = first_advice(self.root)
        self.finish(**advice)
        return advice


def printed(ran, name):
    return int(re.search(rf"^{name} (\d+)$", ran.stdout, re.M)[1])


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


@RELEASES
def test_weights(job, release):
    weights = printed(job.finish(), "weights")
    job.card = {"SIMGPU_CARDS_MIB": 6144}
    assert "cpu_offload_gb" in job.cure("weights", release=release)
    assert job.root["figures"]["bytes"] == pytest.approx(weights, rel=0.01)


@pytest.mark.long
def test_weights_that_leave_no_room_for_a_step(job):
    job.card = {"SIMGPU_CARDS_MIB": 8192}
    assert "cpu_offload_gb" in job.cure("weights")


@RELEASES
@pytest.mark.parametrize("size", ["max_num_batched_tokens", slow("max_num_seqs")])
def test_the_profile_run(job, release, size):
    arguments = {"max_num_batched_tokens": 16384, "max_num_seqs": 256}
    arguments[size] = 131072 if size == "max_num_batched_tokens" else 16384
    assert job.cure("working-set", release=release, **arguments)[size] < arguments[size]


@pytest.mark.parametrize("start", ["fork", slow("inside")])
def test_a_context_that_is_too_long(job, start):
    length = job.cure("kv-cache", max_model_len=200000, start=start)["max_model_len"]
    assert job.root["figures"]["bytes"] == 200000 * TOKEN_BYTES
    assert job.run(max_model_len=int(length * 1.1)).status == 1
    assert f"--max-model-len {length} (in LLM(), max_model_len={length})" in job.root["advice"][0]
    # The engine frees its model before it logs the error.
    (device,) = job.failed.process()["devices"]
    assert device["roles"]["parameter"]["bytes"] == printed(job.failed, "weights")


@pytest.mark.long
def test_a_context_that_only_warm_up_finds_too_long(job):
    assert list(job.cure("kv-cache", max_model_len=115000)) == ["max_model_len"]


@pytest.mark.long
@RELEASES
def test_no_room_for_any_cache(job, release):
    advice = job.cure("kv-cache", release=release, gpu_memory_utilization=0.4)
    assert 0.5 < advice["gpu_memory_utilization"] < 0.6


@pytest.mark.parametrize(
    ("release", "held", "first"),
    [("old", 4096, "memory-fraction"), slow("old", 12000, "stop-process"), slow("new", 6400, None)],
)
def test_a_neighbour_at_the_start(job, release, held, first):
    with holding(job.folder / "neighbour", f"alloc:{held}", traced=False, **job.card) as pid:
        root = job.fail("other-process", release=release)
        assert {"action": "stop-process", "value": pid}.items() <= next(
            remedy for remedy in root["remedies"] if remedy["action"] == "stop-process"
        ).items()
        assert first in (root["remedies"][0]["action"], None)
        if first != "stop-process":
            job.finish(**first_advice(root))


@pytest.mark.long
def test_a_utilization_that_no_card_has_free(job):
    advice = job.cure("reservation", release="old", gpu_memory_utilization=1.0)
    assert advice == {"gpu_memory_utilization": 0.95}


@pytest.mark.long
@RELEASES
def test_a_cache_of_a_fixed_size(job, release):
    advice = job.cure("kv-cache", release=release, kv_cache_memory_bytes=12 * GIB)
    assert job.root["figures"]["bytes"] == 12 * GIB
    assert advice["kv_cache_memory_bytes"] > 6 * GIB


def test_capturing_graphs(job):
    arguments = {"release": "old", "gpu_memory_utilization": 0.97, "enforce_eager": False}
    assert job.cure("private-pool", **arguments) == {"enforce_eager": True}
    job.finish(gpu_memory_utilization=job.root["remedies"][1]["value"])


@RELEASES
def test_serving(job, release):
    job.scenario = "overrun"
    assert list(job.cure("reservation", release=release)) == ["gpu_memory_utilization"]
    cache = printed(job.failed, "cache")
    assert cache_bytes(job.failed) == job.root["figures"]["set_aside"] == cache
    assert "libraries" not in job.failed.stderr


@pytest.mark.long
def test_a_smaller_cache_comes_with_a_context_that_it_holds(job):
    job.scenario = "overrun"
    advice = job.cure("reservation", max_model_len=90000)
    assert list(advice) == ["gpu_memory_utilization", "max_model_len"]


@pytest.mark.long
@RELEASES
def test_a_trainer_in_its_process(job, release):
    job.scenario = "train"
    advice = job.cure("reservation", release=release, start="inside")
    assert list(advice) == ["gpu_memory_utilization"]


@pytest.mark.long
@RELEASES
def test_a_leak_while_serving(job, release):
    job.scenario = "leak"
    job.fail("growth", release=release, gpu_memory_utilization=0.7)


@pytest.mark.parametrize("start", ["fork", slow("inside")])
def test_waking_beside_a_trainer(job, start):
    job.scenario = "train_between"
    assert list(job.cure("waking", start=start)) == ["gpu_memory_utilization"]
    figures = job.root["figures"]
    assert figures["asleep"] + figures["woken"] == printed(job.failed, "cache")


@pytest.mark.parametrize(
    ("scenario", "arguments", "cause"),
    [
        ("overrun", {}, "reservation"),
        slow("generate", {"max_model_len": 200000}, "kv-cache"),
        slow("generate", {"max_num_batched_tokens": 131072}, "oversized-tensor"),
    ],
)
def test_settings_that_cannot_be_read(job, scenario, arguments, cause):
    job.scenario, job.arguments = scenario, {"release": "strange", **arguments}
    failed = job.run()
    root = failed.report()["findings"][0]
    assert root["cause"] == cause
    assert "vLLM's settings could not be read" in squeezed(failed.stderr)
    assert "set_per_process_memory_fraction" not in failed.text()
    if scenario == "overrun":
        job.finish(**first_advice(root))


def test_a_worker_that_is_killed_while_its_tensors_are_named(job):
    job.scenario = "overrun"
    failed = job.run_afresh(DIE_IN_NAMING=1)
    assert "EOFError" in failed.stderr
    root = root_of(failed, "reservation")
    # Its settings are read before the heap is searched.
    assert "under --gpu-memory-utilization 1" in root["summary"]


@pytest.mark.long
def test_a_spawned_engine_fails_as_it_does_untraced(job):
    job.arguments = {"start": "spawn", "max_model_len": 200000}
    traced, untraced = job.run_afresh(), job.run_afresh(traced=False)
    root_of(traced, "kv-cache")
    rest = re.sub(r"\noomtrace: .*?Full report: \S+\n", "", traced.stderr, flags=re.S)
    assert (traced.status, traced.stdout, rest) == (1, untraced.stdout, untraced.stderr)
