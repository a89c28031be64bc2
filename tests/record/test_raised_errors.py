"""An out-of-memory error that reaches the user is a failure, whatever its call, code or words."""

import resource
import sys

import pytest
from diagnosis import diagnose, diagnose_and_cure, torch_job
from harness import BUILD, MIB, TESTS, line_with, run, run_steps, squeezed

SCENARIO = TESTS / "scenarios/raised_errors.py"
ALLOCATOR = str(BUILD / "errors/libfailing_allocator.so")
ASSERTING_NVML = str(BUILD / "errors/libnvidia-ml.so.1")
CALLING = [sys.executable, "-S", TESTS / "programs/errors/calling.py"]


def job(case, knobs=None, **settings):
    return torch_job("raised_errors", case, knobs, **settings)


CALLS = """
cuGraphInstantiate cuGraphInstantiateWithFlags cuGraphInstantiateWithParams cuLibraryLoadData
cuLibraryGetModule cuLibraryGetKernel cuKernelGetFunction cuModuleGetFunction cuModuleLoad
cuModuleLoadFatBinary cuFuncSetAttribute cuCtxSetLimit cuEventCreate cuMemsetD8 cuMemsetD8Async
cuLaunchCooperativeKernel cuIpcOpenMemHandle cuCtxEnablePeerAccess cuMulticastBindMem
"""


@pytest.mark.parametrize("name", CALLS.split())
def test_a_call_that_needs_memory_for_the_drivers_own_use_is_reported(tmp_path, name):
    result = run(tmp_path, *CALLING, name, SIMGPU_OWN_USE_MIB=64)
    assert result.status == 2
    assert f"Asked for an unknown amount  with {name}" in result.stderr


def test_a_graph_that_cannot_be_instantiated_is_reported_with_its_line(tmp_path):
    verdict = diagnose(tmp_path, job("captures_a_graph", SIMGPU_OWN_USE_MIB=64))
    assert "oomtrace: GPU 0 ran out of memory" in verdict.run.stderr.partition("Traceback")[0]
    failure = verdict.report["failure"]
    assert (failure["outcome"], failure["bytes"]) == ("raised", None)
    assert "GraphInstantiate" in failure["api"]
    line = line_with(SCENARIO, "torch.cuda.graph(")
    assert f"at   raised_errors.py:{line} in captures_a_graph" in verdict.run.stderr


def test_a_driver_that_cannot_start_is_reported(tmp_path):
    verdict = diagnose(tmp_path, job("starts", SIMGPU_FAIL="cuInit:1:2"))
    assert "oomtrace: CUDA ran out of memory as it started" in verdict.run.stderr
    assert verdict.report["failure"]["outcome"] == "raised"


def test_under_an_address_limit_that_is_the_cause(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))

    result = run(tmp_path, *CALLING, "cuInit", SIMGPU_FAIL="cuInit:1:2", preexec_fn=limit)
    assert [finding["cause"] for finding in result.report()["findings"]] == ["address-space"]


MESSAGES = {
    "Allocation on device ": None,
    "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED": None,
    "NCCL error: unhandled cuda error. Last error: Failed to CUDA calloc 6291456 bytes": None,
    "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`": None,
    "cuDNN error: CUDNN_STATUS_NOT_INITIALIZED": "CUDNN_STATUS_NOT_INITIALIZED",
    "cuFFT error: CUFFT_INTERNAL_ERROR": "CUFFT_INTERNAL_ERROR",
}


def raising(folder, message, mib):
    return job("own_allocator", {"library": ALLOCATOR, "mib": mib}, MESSAGE=message).run(folder)


@pytest.mark.parametrize(("message", "disguise"), MESSAGES.items())
def test_each_librarys_words_for_a_refusal_are_known(tmp_path, message, disguise):
    result = raising(tmp_path, message, 4000)
    assert result.status == 0
    assert "oomtrace: GPU 0 ran out of memory" in result.stderr.partition("caught")[0]
    (failure,) = result.report()["failures"]
    assert (failure["bytes"], failure["raised_as"]) == (4000 * MIB, disguise)


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ("CUDA error: out of memory\nin /home/me/private", "CUDA error: out of memory"),
        ("cuSOLVER error: CUSOLVER_STATUS_ALLOC_FAILED", "CUSOLVER_STATUS_ALLOC_FAILED"),
    ],
)
def test_an_error_with_no_refusal_behind_it_is_a_failure_with_no_cause(tmp_path, message, words):
    result = raising(tmp_path, message, 2 << 20)
    screen = squeezed(result.stderr.partition("caught")[0])
    assert "oomtrace: an out-of-memory error was raised on GPU 0" in screen
    assert f'The error says "{words}", and no refused call explains it.' in screen
    assert "too little" not in screen
    report = result.report()
    assert [finding["cause"] for finding in report["findings"]] == ["unknown"]
    assert [(f["api"], f["raised_as"]) for f in report["failures"]] == [(None, words)]
    assert b"private" not in result.file("*.oomtrace").read_bytes().replace(b"private_", b"")


@pytest.mark.parametrize(
    ("message", "mib"),
    [
        ("cuDNN error: CUDNN_STATUS_BAD_PARAM", 2 << 20),
        ("DefaultCPUAllocator: out of memory", 2 << 20),
        ("the shapes do not match", 4000),
    ],
)
def test_another_error_is_no_failure(tmp_path, message, mib):
    result = raising(tmp_path, message, mib)
    assert "oomtrace" not in result.stderr
    assert result.report()["failures"] == []


@pytest.mark.parametrize(
    ("message", "is_failure"),
    [
        ("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 4.00GiB.", True),
        ("Out of memory allocating 1,024 bytes (allocated so far: 0 bytes)", True),
        ("Triton Error [CUDA]: out of memory", True),
        ("Traceback (most recent call last): Triton Error [CUDA]: out of memory", False),
        ("CUDA Error: out of memory at csrc/cumem_allocator.cpp:62", True),
        ("The engine failed <- Triton Error [CUDA]: out of memory", True),
        ("CUDA out of memory <- Traceback (most recent call last):", False),
        ("CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED", False),
        ("IP_ALLOCATION_FAILED", False),
        ("module has no attribute 'cudaErrorMemoryAllocation'", False),
        ("Unable to allocate 8.00 GiB for an array", False),
    ],
)
def test_any_frameworks_uncaught_error_is_a_failure(tmp_path, message, is_failure):
    result = run(tmp_path, *CALLING, "raise", message)
    assert result.status == 1
    assert ("oomtrace: an out-of-memory error was raised" in result.stderr) == is_failure
    report = result.report()
    assert len(report["failures"]) == is_failure
    # The program has taken the whole card in one block, so its death is suspect either way.
    causes = [finding["cause"] for finding in report["findings"]]
    assert causes == ["unknown" if is_failure else "full-pool"]


def test_a_refusal_that_the_program_may_have_printed_is_in_the_replays_title(tmp_path):
    title = run_steps(tmp_path, "alloc:9000 exit:0").text().splitlines()[0]
    assert title.startswith("oomtrace: 1 refused request, not seen to be fatal")


@pytest.mark.parametrize("catches", [False, True])
def test_on_mig_the_assertion_gets_the_verdict_of_the_usual_error(tmp_path, catches):
    usual = diagnose(tmp_path / "usual", job("fragments"), "fragmentation")
    on_mig = job("fragments", {"nvml": ASSERTING_NVML, "catches": catches}, SIMGPU_MIG=1)
    verdict = diagnose_and_cure(tmp_path, on_mig, "fragmentation")
    assert verdict.finding() == usual.finding()
    assert 'NVML_SUCCESS == r INTERNAL ASSERT FAILED", which here means out of memory' in squeezed(
        verdict.run.stderr
    )
    failure = verdict.report["failure"]
    assert (failure["bytes"], failure["shape"]) == (2500 * MIB, [2500, MIB // 2])
    assert verdict.report["notes"] == usual.report["notes"]
    assert [block["name"] for block in verdict.run.device()["live"]].count(None) == 0


def test_on_mig_the_assertion_is_a_failure_even_if_the_driver_was_not_asked(tmp_path):
    result = job("capped", {"nvml": ASSERTING_NVML}, SIMGPU_MIG=1).run(tmp_path)
    assert "which here means out of memory" in squeezed(result.stderr.partition("Traceback")[0])
    assert len(result.report()["failures"]) == 1


@pytest.mark.parametrize(
    ("message", "failures"), [("Triton Error [CUDA]: out of memory", 2), ("CUDA out of memory", 1)]
)
def test_an_uncaught_error_after_a_caught_one_counts_unless_it_retells_it(
    tmp_path, message, failures
):
    result = job("caught_and_then", {"message": message}).run(tmp_path)
    assert len(result.report()["failures"]) == failures


NOT_READY = {"SIMGPU_NOT_READY": 1, "SIMGPU_SPILL_MIB": 4096}
EXPANDABLE = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}


def test_under_wsl_not_ready_on_a_full_card_is_out_of_memory(tmp_path):
    verdict = diagnose(tmp_path, job("piles_up", preload=["libwsl.so"], **NOT_READY, **EXPANDABLE))
    screen = squeezed(verdict.run.stderr.partition("Traceback")[0])
    assert "oomtrace: GPU 0 ran out of memory" in screen
    assert "The driver gave CUDA error 600 (device not ready)" in screen
    failure = verdict.report["failure"]
    assert (failure["code"], failure["bytes"], failure["outcome"]) == (600, 100 * MIB, "raised")


def test_under_wsl_not_ready_on_an_empty_card_is_cured_without_expandable_segments(tmp_path):
    failing = {"preload": ["libwsl.so"], "SIMGPU_FAIL": "cuMemSetAccess:1:600", **EXPANDABLE}
    diagnose_and_cure(tmp_path, job("piles_up", {"count": 3}, **failing), "address-space")


def test_elsewhere_not_ready_is_no_refusal(tmp_path):
    result = run_steps(tmp_path, "strict alloc:1", SIMGPU_FAIL="cuMemAlloc_v2:1:600")
    assert result.report()["failures"] == []


@pytest.mark.parametrize(("code", "words"), [(1, "invalid argument"), (304, "OS call failed")])
def test_a_large_pin_that_fails_with_another_code_was_refused(tmp_path, code, words):
    pinning = job("pins", SIMGPU_PINNED_MIB=1024, SIMGPU_PIN_ERROR=code)
    verdict = diagnose_and_cure(tmp_path, pinning, "pinned-limit")
    assert f"CUDA error {code} ({words})" in verdict.run.stderr.partition("Traceback")[0]
    assert (verdict.report["failure"]["code"], verdict.report["notes"]) == (code, [])


@pytest.mark.parametrize("code", [1, 304])
def test_so_was_a_small_one_after_many(tmp_path, code):
    settings = {"SIMGPU_PINNED_MIB": 20, "SIMGPU_PIN_ERROR": code}
    result = run_steps(tmp_path, "strict pin:8 pin:8 pin:8", **settings)
    assert result.report()["findings"][0]["cause"] == "pinned-limit"


def test_a_small_pin_with_such_a_code_is_only_noted(tmp_path):
    result = run_steps(tmp_path, "strict pin:1", SIMGPU_FAIL="cuMemHostAlloc:1:1")
    assert result.report()["failures"] == []
    assert "cuMemHostAlloc failed with CUDA error 1" in result.text()


def test_a_child_forked_as_naming_starts_has_its_collector(tmp_path):
    assert job("forks_as_naming_starts").run(tmp_path).stdout == "[1] True\n"
