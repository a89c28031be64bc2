"""What programs that do not use PyTorch see of the simulated card."""

import sys

import pytest
from dry_run import STAND_INS, notes_in, trial_environment
from harness import BUILD, MIB, PROGRAMS, run

CARDS = {"SIMGPU_CARDS_MIB": "1000,2000", "SIMGPU_NAME": "Tesla T4", "SIMGPU_SMS": 40}


def run_dry(folder, *command, **settings):
    return run(folder, *command, **trial_environment(folder) | settings)


# The figures are those that deviceQuery prints on a T4 and on an A100.
@pytest.mark.parametrize(
    ("capability", "l2_mib", "threads", "shared", "shared_in_block", "blocks"),
    [("7.5", 4, 1024, 65536, 65536, 16), ("8.0", 40, 2048, 167936, 166912, 32)],
)
def test_properties_lie_where_nvidias_header_has_them(
    tmp_path, capability, l2_mib, threads, shared, shared_in_block, blocks
):
    result = run_dry(tmp_path, PROGRAMS / "properties", SIMGPU_CAPABILITY=capability, **CARDS)
    expected = {
        "name": "Tesla T4",
        "last_byte": 0,
        "byte_beyond": 255,
        "totalGlobalMem": 2000 * MIB,
        "maxGridSize[2]": 65535,
        "major": capability[0],
        "minor": capability[2],
        "multiProcessorCount": 40,
        "surfaceAlignment": 512,
        "pciBusID": 1,
        "l2CacheSize": l2_mib * MIB,
        "maxThreadsPerMultiProcessor": threads,
        "sharedMemPerMultiprocessor": shared,
        "sharedMemPerBlockOptin": shared_in_block,
        "maxBlocksPerMultiProcessor": blocks,
        "reservedSharedMemPerBlock": shared - shared_in_block,
    }
    assert result.stdout.splitlines() == [f"{name} {value}" for name, value in expected.items()]


@pytest.mark.parametrize(("name", "value"), [("SIMGPU_CAPABILITY", "sm_75"), ("SIMGPU_SMS", "0")])
def test_a_wrong_setting_is_named(tmp_path, name, value):
    result = run_dry(tmp_path, PROGRAMS / "properties", **CARDS | {name: value})
    assert result.status == 1
    assert f"{name} is '{value}'" in result.stderr


@pytest.mark.parametrize(
    ("options", "lines"),
    [
        ("--query-gpu=count,name --format=csv,noheader", ["2, Tesla T4"] * 2),
        ("-i 1 --query-gpu=memory.free --format=csv", ["memory.free [MiB]", "2000 MiB"]),
        ("--query-gpu memory.total --format csv,noheader,nounits", ["1000", "2000"]),
        ("--query-compute-apps=pid --format=csv,noheader", []),
        ("-L --id=0", ["GPU 0: Tesla T4 (UUID: GPU-01010101-0101-0101-0101-010101010101)"]),
    ],
)
def test_nvidia_smi_shows_the_simulated_cards(tmp_path, options, lines):
    result = run_dry(tmp_path, STAND_INS / "nvidia-smi", *options.split(), **CARDS)
    assert (result.status, result.stdout.splitlines()) == (0, lines)


@pytest.mark.parametrize(
    "call",
    [
        "CDLL(None).cudaGraphAddKernelNode",
        "CDLL('libcuda.so').cuTexObjectCreate",
        "CDLL(None).ncclCommShrink",
    ],
)
def test_a_call_that_is_not_modelled_says_so(tmp_path, call):
    result = run_dry(tmp_path, sys.executable, "-S", "-c", f"from ctypes import *; print({call}())")
    name = call.rpartition(".")[2]
    assert int(result.stdout) == (5 if "nccl" in name else 801)
    (note,) = notes_in(tmp_path, "unsupported")
    assert note["text"] == f"The program calls {name}, which the simulated GPU does not model."


def test_a_program_with_a_static_runtime_is_refused(tmp_path):
    run_dry(tmp_path, BUILD / "static_runtime/plain", "cudaMalloc")
    note = notes_in(tmp_path, "unsupported")[0]
    assert note["text"].startswith("plain uses a CUDA runtime that cannot be simulated")


@pytest.mark.parametrize("status", [0, 1])
def test_a_library_with_its_own_runtime_ends_a_run_only_if_the_program_fails(tmp_path, status):
    runtime = f"{sys.prefix}/../cuda/nvidia/cu13/lib/libcudart.so.13"
    probe = f"from ctypes import *; CDLL('{runtime}').cudaGetDeviceCount(byref(c_int()))"
    result = run_dry(tmp_path, sys.executable, "-S", "-c", f"{probe}; raise SystemExit({status})")
    assert result.status == status
    (doubt,) = notes_in(tmp_path, "doubt")
    assert (doubt["text"].split()[0], doubt["grave"]) == ("libcudart.so.13", False)
    assert len(notes_in(tmp_path, "unsupported")) == status


@pytest.mark.parametrize(
    ("release", "cuda", "hip", "fault"),
    [
        ("2.9.0+cpu", None, None, "is built without CUDA"),
        ("2.9.0+rocm6.4", None, "6.4.4", "is built for AMD's ROCm"),
        ("2.3.1+cu121", "12.1", None, "is too old"),
        ("2.5.1+cu118", "11.8", None, "is built for CUDA 11.8"),
        ("2.4.0a0+git1234", "12.4", None, None),
        ("2.10.0", "13.0", None, None),
    ],
)
def test_a_build_of_pytorch_that_cannot_be_simulated_is_named(tmp_path, release, cuda, hip, fault):
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch/version.py").write_text(f"__version__, cuda, hip = {release, cuda, hip}")
    (tmp_path / "torch/__init__.py").touch()
    run_dry(tmp_path, sys.executable, "-c", "__import__('torch.version')")
    texts = [note["text"].partition(". A dry run")[0] for note in notes_in(tmp_path, "unsupported")]
    assert texts == ([f"PyTorch {release}, in {sys.prefix}, {fault}"] if fault else [])
