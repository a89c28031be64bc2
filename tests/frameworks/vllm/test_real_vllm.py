"""The real vLLM on the simulated card. Its own log is the oracle for sizes, and a second run for
advice."""

import json
import re
import sys
from pathlib import Path

import pytest
from diagnosis import holding
from harness import GIB, run
from vllm_advice import cache_bytes, first_advice, root_of

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]

PYTHON = Path(sys.prefix).parent / "vllm/bin/python"
JOB = Path(__file__).with_name("real_vllm_job.py")
CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 8,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "vocab_size": 32000,
    "max_position_embeddings": 131072,
    "tie_word_embeddings": False,
    "torch_dtype": "bfloat16",
}
# vLLM has its own code for this one, and builds a Llama with Transformers.
QWEN = {"architectures": ["Qwen3ForCausalLM"], "model_type": "qwen3"}
ALONE = {
    "HF_HUB_OFFLINE": 1,
    "VLLM_NO_USAGE_STATS": 1,
    "DO_NOT_TRACK": 1,
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "VLLM_DISABLE_PYNCCL": 1,  # which opens NVIDIA's NCCL by its path
    "FLASHINFER_NO_DOWNLOAD": 1,
    "VLLM_USE_FLASHINFER_SAMPLER": 0,  # which takes minutes to compile
    "VLLM_ALLOW_INSECURE_SERIALIZATION": 1,  # for the job's own function in the worker
    "OOMTRACE_NAMES_SECONDS": 100,
}
CLASSIC = {"enable_extensible_kv_cache": False}


@pytest.fixture(scope="module")
def caches(tmp_path_factory):
    folder = tmp_path_factory.mktemp("caches")
    return {"VLLM_CACHE_ROOT": folder / "vllm", "TRITON_CACHE_DIR": folder / "triton"}


class Job:
    def __init__(self, folder, caches):
        self.folder, self.runs = folder, 0
        self.scenario, self.config = "generate", dict(CONFIG)
        self.card = {"SIMGPU_CARDS_MIB": 16384, "SIMGPU_STATE": folder / "cards"}
        self.settings = {**ALONE, **caches}
        self.arguments = {"enforce_eager": True, "max_model_len": 4096}

    def run(self, traced=True, **arguments):
        self.runs += 1
        folder = self.folder / str(self.runs)
        (folder / "model").mkdir(parents=True)
        (folder / "model/config.json").write_text(json.dumps(self.config))
        command = (PYTHON, JOB, self.scenario, json.dumps({**self.arguments, **arguments}))
        settings = {**self.card, **self.settings}
        return run(folder, *command, traced=traced, preload=["libruntime.so"], **settings)

    def fail(self, cause, **arguments):
        self.arguments.update(arguments)
        self.failed = self.run()
        assert self.failed.status == 1
        return root_of(self.failed, cause)

    def finish(self, **arguments):
        ran = self.run(**arguments)
        assert (ran.status, ran.stdout.count("finished\n")) == (0, 1), ran.stdout + ran.stderr
        assert (ran.report()["findings"], "oomtrace:" in ran.stderr) == ([], False)
        return ran

    def logged_gib(self, pattern):
        return pytest.approx(float(re.search(pattern, self.failed.stdout)[1]), abs=0.006)


@pytest.fixture
def job(tmp_path, caches):
    return Job(tmp_path, caches)


def test_weights(job):
    job.config |= {**QWEN, "num_hidden_layers": 32}
    job.card["SIMGPU_CARDS_MIB"] = 12288
    root = job.fail("weights", max_model_len=131072)
    job.finish(**first_advice(root))
    job.card["SIMGPU_CARDS_MIB"] = 49152
    taken = re.search(r"Model loading took ([\d.]+) GiB", job.finish().stdout)
    assert root["figures"]["bytes"] / GIB == pytest.approx(float(taken[1]), rel=0.02)


def test_the_profile_run(job):
    job.config["vocab_size"] = 128000
    advice = first_advice(
        job.fail("working-set", max_num_batched_tokens=131072, max_model_len=131072)
    )
    assert advice["max_num_batched_tokens"] < 131072
    job.finish(**advice)


@pytest.mark.parametrize("cards", [1, 2])
def test_a_context_that_is_too_long(job, cards):
    job.card["SIMGPU_CARDS_MIB"] = "8192" if cards == 1 else "6144,6144"
    job.config["max_position_embeddings"] = 262144
    job.arguments["disable_custom_all_reduce"] = True
    root = job.fail("kv-cache", max_model_len=262144, tensor_parallel_size=cards)
    assert root["figures"]["bytes"] / GIB == job.logged_gib(r"\(([\d.]+) GiB KV cache is needed")
    assert list(first_advice(root)) == ["max_model_len"]
    job.finish(**first_advice(root))


def test_no_room_for_any_cache(job):
    advice = first_advice(job.fail("kv-cache", gpu_memory_utilization=0.25))
    assert 0.25 < advice["gpu_memory_utilization"] < 0.4
    job.finish(**advice)


def test_too_little_free_at_the_start(job):
    with holding(job.folder / "neighbour", "alloc:6144", traced=False, **job.card) as pid:
        root = job.fail("other-process", **CLASSIC)
        assert root["remedies"][1]["value"] == pid
        job.finish(**first_advice(root))


def test_a_cache_of_a_fixed_size(job):
    root = job.fail("kv-cache", num_gpu_blocks_override=7168)
    assert root["figures"]["bytes"] / GIB == job.logged_gib(r"Tried to allocate ([\d.]+) GiB")
    job.finish(**first_advice(root))


@pytest.mark.parametrize(
    ("kind", "logged"),
    [
        ({}, r"Extended KV cache to \d+ blocks \(([\d.]+) GiB"),
        (CLASSIC, r"Available KV cache memory: ([\d.]+) GiB"),
    ],
)
def test_serving(job, kind, logged):
    job.scenario = "overrun"
    root = job.fail("reservation", **kind)
    assert cache_bytes(job.failed) == root["figures"]["set_aside"]
    assert cache_bytes(job.failed) / GIB == job.logged_gib(logged)
    job.finish(**first_advice(root))


@pytest.mark.parametrize("kind", [{}, CLASSIC])
def test_waking_beside_a_trainer(job, kind):
    job.scenario = "train_between"
    root = job.fail("waking", enable_sleep_mode=True, **kind)
    job.finish(**first_advice(root))


def test_a_spawned_engine_fails_as_it_does_untraced(job):
    def without_oomtrace(ran):
        text = re.sub(r"\noomtrace: .*?Full report: \S+\n", "", ran.stderr, flags=re.S)
        errors = [line for line in ran.stdout.splitlines() if " ERROR " in line]
        lines = "\n".join([text, *errors])
        return re.sub(r"pid=\d+|\d\d-\d\d \d\d:\d\d:\d\d|core proc\(s\).*", "", lines).strip()

    job.settings["VLLM_WORKER_MULTIPROC_METHOD"] = "spawn"
    job.fail("kv-cache", gpu_memory_utilization=0.25)
    untraced = job.run(traced=False)
    assert (untraced.status, without_oomtrace(untraced)) == (1, without_oomtrace(job.failed))
