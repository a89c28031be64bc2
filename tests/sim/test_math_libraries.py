"""The stand-ins for cuBLAS, cuFFT, cuSOLVER and cuSPARSE, under PyTorch and against the headers."""

import json
import re
import runpy
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from dry_run import STAND_INS, notes_in
from forked import run_forked
from harness import MIB, ROOT, TESTS, environment, execute

pytestmark = pytest.mark.torch

LISTER = runpy.run_path(str(ROOT / "scripts/list_library_functions.py"))
LIBRARIES = {library.name: library for library in LISTER["LIBRARIES"]}
INFO = re.compile(r"int ?\* ?(d_|dev)?info(Array)?$", re.IGNORECASE)
SIZE = re.compile(r"\* ?(lwork|workspaceInBytesOn\w+|p?bufferSize\w*)$", re.IGNORECASE)


def declared_by(name):
    return LISTER["functions_of"](LIBRARIES[name], [Path(sysconfig.get_path("purelib"), "nvidia")])


def call(folder, functions):
    (folder / "notes").touch()
    result = execute(
        [sys.executable, TESTS / "programs/call_library_functions.py"],
        folder,
        environment(folder, traced=False, OOMTRACE_FIT_NOTES=folder / "notes"),
        input=json.dumps(functions),
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("libraries")
    (folder / "notes").touch()
    run = run_forked(
        folder, "math_libraries", SIMGPU_CAPABILITY="9.0", OOMTRACE_FIT_NOTES=folder / "notes"
    )
    assert run.status == 0, run.stderr
    assert notes_in(folder, "unsupported") == []
    allowances = {note["text"] for note in notes_in(folder, "allowance")}
    return {**json.loads(run.stdout), "allowances": allowances}


def test_each_routine_gives_the_shape_that_the_cpu_gives(results):
    assert len(results["card"]) > 100
    assert results["card"] == results["CPU"]


def test_narrow_types_multiply(results):
    assert results["narrow products"] == {
        "torch.float16": [],
        "torch.bfloat16": [],
        "int8": [32, 16],
        "float8": [32, 16],
        "2:4": [128, 64],
    }


def test_a_transform_of_prime_length_takes_a_larger_work_area(results):
    assert results["FFT work areas"] == {"1024": 8 * MIB, "1009": 32 * MIB}


def test_a_sparse_product_has_valid_indices_and_is_not_too_small(results):
    assert 3 * 40 <= results["entries of a sparse square"] <= 4 * 40


def test_estimates_are_declared(results):
    assert results["allowances"] >= {
        "cuFFT's work area",
        "cuSOLVER's workspace",
        "cuSPARSE's buffers",
        "the entries of a sparse result",
    }


def test_no_function_that_takes_a_handle_is_left_to_the_real_library():
    symbols = subprocess.check_output(["nm", "-D", STAND_INS / "libruntime.so"], text=True).split()
    declared = {function for name in LIBRARIES for function in declared_by(name)}
    assert len(declared) > 1500
    assert declared - set(symbols) == set()


@pytest.mark.parametrize("name", ["cuBLAS", "cuSOLVER", "cuSPARSE"])
def test_sizes_and_infos_go_where_the_headers_say_or_the_call_is_refused(tmp_path, name):
    functions = {
        function: parameters
        for function, parameters in declared_by(name).items()
        if "_bufferSize" in function or any(map(INFO.search, parameters))
    }
    outcomes = call(tmp_path, functions)
    refusals = [note["text"] for note in notes_in(tmp_path, "unsupported")]
    modelled = {function for function, outcome in outcomes.items() if outcome["status"] == 0}
    assert len(modelled) >= 20
    assert refusals == [
        f"The program calls {function}, a part of {name} that is not simulated."
        for function in functions
        if function not in modelled
    ]
    for function, outcome in outcomes.items():
        if function not in modelled:
            assert outcome == {"status": LIBRARIES[name].not_supported, "written": {}}, function
            continue
        outputs = {each for each in functions[function] if INFO.search(each) or SIZE.search(each)}
        assert outcome["written"].keys() == outputs, function
        for info in filter(INFO.search, outputs):
            assert outcome["written"][info][0] == 0, function
            assert set(outcome["written"][info][3:]) == {7}, function
