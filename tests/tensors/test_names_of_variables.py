"""Names from the program's variables, what keeps tensors alive, and that naming does no harm."""

import json
import sys

import pytest
from harness import MIB, PYTHONS, TESTS, line_with, run, run_torch, squeezed

SCRIPT = TESTS / "scenarios/named_holders.py"
BOTH_PYTHONS = {"3.12": sys.executable, "3.10": PYTHONS.parent / "test-3.10/bin/python"}
STAND_IN = [TESTS / "programs/python_names.py"]


def run_scenario(folder, release, scenario, **settings):
    script = TESTS / f"scenarios/{scenario}.py"
    return run(folder, BOTH_PYTHONS[release], script, preload=["libruntime.so"], **settings)


def run_stand_in(folder, release="3.12", **settings):
    python = PYTHONS / release / "bin/python"
    return run(folder, python, *STAND_IN, preload=["libraising.so"], **settings)


@pytest.fixture(scope="module", params=BOTH_PYTHONS)
def holders(request, tmp_path_factory):
    return run_scenario(tmp_path_factory.mktemp("holders"), request.param, "named_holders")


def numbered(result, *arguments):
    return {
        block["shape"][0]: block for block in result.device(*arguments)["live"] if block["shape"]
    }


def test_variables_and_what_they_hold_are_named_after_a_freeze(holders):
    assert holders.report()["notes"] == []
    names = {number: block["name"] for number, block in numbered(holders).items()}
    assert {number: names[number] for number in range(10, 24)} == {
        10: "Registry.shared",
        11: "<Node>.data",
        12: "forgotten",
        13: "generator.paused",
        14: None,
        15: "local",
        16: "corner",
        17: "plain",
        18: "nested['layers'][1][0]",
        19: "by_prompt[…]",
        20: "by_prompt[…]",
        21: "slotted.full",
        22: "closure.__closure__[0].cell_contents",
        23: "größe",
    }
    assert b"password" not in holders.file("*.oomtrace").read_bytes()


def test_odd_tensors_and_holders_are_named(holders):
    names = {
        (block["shape"] or [0])[0]: block["name"]
        for block in holders.device()["live"]
        if block["name"]
    }
    assert [names[number] for number in range(28, 33)] == [
        "request.awaiting",
        "stale",
        "ragged",
        "weights['0.weight']",
        "weights[…]",
    ]


def test_a_folded_module_is_never_a_bare_star_or_a_star_for_one(holders):
    counts = {total["module"]: total["count"] for total in holders.device()["modules"]}
    assert (counts["layers.*"], counts["head.2"]) == (2, 1)


def test_views_count_once_and_only_a_whole_one_gives_the_shape(holders):
    blocks = numbered(holders)
    assert (blocks[15]["view"]["shape"], blocks[15]["partial_view"]) == ([15, 256, 256], False)
    assert (blocks[16]["view"]["shape"], blocks[16]["partial_view"]) == ([16, 1 << 16], True)
    text = squeezed(holders.text("--top", "0"))
    assert "float32[15, 256, 256] local" in text
    assert "float32[16, 65536] corner (a view of it)" in text


def test_two_models_with_the_same_paths_are_told_apart(holders):
    names = {block["name"]: block["shape"] for block in holders.device()["live"]}
    assert (names["teacher.weight"], names["student.weight"]) == ([25, 1024], [26, 1024])


def test_a_stored_loss_a_traceback_and_a_cycle_are_named_as_holders(holders):
    scope = f"train() at named_holders.py:{line_with(SCRIPT, '# fails here')}"
    leaked = [block for block in holders.device()["live"] if block["shape"] == [14, 1 << 16]]
    assert sorted(block["saved_by"] for block in leaked) == [
        *["MulBackward0"] * 3,
        *["SoftmaxBackward0"] * 3,
    ]
    largest = holders.device()["held_by"][0]
    assert (largest["path"], largest["scope"], largest["graph"]) == ("history[*]", scope, True)
    assert largest["bytes"] == sum(block["bytes"] for block in leaked)
    text = holders.text("--top", "0")
    assert f"the autograd graph behind history[*], in {scope}" in text
    assert f"the traceback of kept, in {scope}" in text
    assert "<Node>.data, in a cycle that only gc.collect() frees" in text
    assert text.count("in a cycle") == 1


@pytest.mark.parametrize("moment", [("--failure", "2"), ("--at", "peak")])
def test_a_reused_address_does_not_keep_its_name(holders, moment):
    before, after = numbered(holders, "--failure", "1")[27], numbered(holders, *moment)[27]
    assert before["address"] == after["address"] == holders.stdout.strip()
    assert (before["name"], after["name"]) == ("earlier", None)


def test_a_pinned_tensor_gets_its_name_and_its_shape(holders):
    (block,) = (b for b in holders.process()["pinned"]["live"] if b["bytes"] > MIB)
    assert (block["name"], block["shape"]) == ("staging", [24, 1 << 16])


def test_a_refused_pin_names_the_present_tenant(tmp_path):
    program = """
import torch
first = torch.empty(100 << 20, dtype=torch.uint8, pin_memory=True)
del first
second = torch.empty(30, 1 << 20, pin_memory=True)
torch.empty(1 << 30, pin_memory=True)
"""
    result = run(
        tmp_path, sys.executable, "-c", program, preload=["libruntime.so"], SIMGPU_PINNED_MIB=1024
    )
    assert "128.00 MiB float32[30, 1048576] second" in squeezed(result.stderr)


@pytest.mark.parametrize("release", BOTH_PYTHONS)
def test_naming_leaves_no_mark_and_a_halved_batch_gets_its_memory_back(tmp_path, release):
    traced = run_scenario(tmp_path / "traced", release, "named_harmlessly")
    untraced = run_scenario(tmp_path / "untraced", release, "named_harmlessly", traced=False)
    assert (untraced.status, untraced.stdout.count("OutOfMemoryError")) == (0, 3), untraced.stderr
    assert (traced.status, traced.stdout) == (0, untraced.stdout), traced.stderr
    assert traced.report("--failure", "1")["notes"] == []
    names = {block["name"] for block in traced.device("--failure", "1")["live"]}
    assert names >= {"things[0]['a']", "things[1][0]", "things[2]", "weight", "held", "later"}
    assert {"rows", "ballast"} <= {block["name"] for block in traced.device()["live"]}


def test_in_jupyter_the_report_shows_under_the_cell(tmp_path):
    result = run_torch(tmp_path, "notebook", "liboomtrace.so libruntime.so", traced=False)
    assert result.status == 0, result.stderr
    before, failed, after = json.loads(result.stdout)
    assert "oomtrace: GPU 0 ran out of memory" in failed
    assert "float32[5, 1048576] cached" in squeezed(failed)
    assert "OutOfMemoryError" in failed
    assert "oomtrace" not in before + after


@pytest.mark.parametrize("release", ["3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14"])
def test_every_kind_of_variable_is_read_on_every_python(tmp_path, release):
    result = run_stand_in(tmp_path, release)
    assert result.status == 0, result.stderr
    expected = {int(size): name for size, name in json.loads(result.stdout).items()}
    assert {block["bytes"]: block["name"] for block in result.device()["live"]} == expected


@pytest.mark.parametrize(
    ("release", "settings", "note"),
    [
        ("3.12", {"OOMTRACE_NAMES": "off"}, None),
        ("3.12", {"OOMTRACE_NAMES": " False\r"}, None),
        ("3.12", {"OOMTRACE_NAMES_SECONDS": "0.000001 s"}, "the time limit was reached"),
        ("3.14t", {}, "this Python is a free-threaded build"),
    ],
)
def test_without_names_the_report_still_appears(tmp_path, release, settings, note):
    result = run_stand_in(tmp_path, release, **settings)
    assert result.status == 0
    assert "oomtrace: GPU 0 ran out of memory" in result.stderr
    assert "ignoring" not in result.stderr
    assert {block["name"] for block in result.device()["live"]} == {None}
    notes = [text for text in result.report()["notes"] if "names" in text]
    assert notes == ([f"Some or all tensors have no names: {note}."] if note else [])


def test_a_fault_in_naming_costs_only_the_names(tmp_path):
    program = tmp_path / "broken.py"
    program.write_text(STAND_IN[0].read_text().replace("    optim=space(Optimizer=unused),\n", ""))
    result = run(tmp_path, sys.executable, program, preload=["libraising.so"])
    assert result.status == 0
    assert "have no names: naming met AttributeError at <oomtrace tensors>" in squeezed(
        result.stderr
    )


def test_a_failure_that_borrows_its_names_says_so(tmp_path):
    program = tmp_path / "twice.py"
    unraised = "driver.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(1 << 41))"
    program.write_text(f"{STAND_IN[0].read_text()}Tensor('newer')\n{unraised}\nsys.exit(1)\n")
    result = run(tmp_path, sys.executable, program, preload=["libraising.so"])
    assert "Names come" not in result.text("--failure", "1")
    assert "Names come from another failure" in squeezed(result.text("--failure", "2"))
    assert "elsewhere" in {block["name"] for block in result.device("--failure", "2")["live"]}


@pytest.mark.parametrize("method", ["untyped_storage", "element_size"])
def test_a_fault_with_one_tensor_costs_only_its_name(tmp_path, method):
    program, line = tmp_path / "broken.py", f"    def {method}(self):\n"
    fault = "        assert expected[self.size] != 'local'\n"
    program.write_text(STAND_IN[0].read_text().replace(line, line + fault))
    result = run(tmp_path, sys.executable, program, preload=["libraising.so"])
    assert result.status == 0, result.stderr
    assert "naming met AssertionError" in squeezed(result.stderr)
    names = {block["name"] for block in result.device()["live"]}
    assert names ^ set(json.loads(result.stdout).values()) == {"local", None}


@pytest.mark.parametrize("name", ["OOMTRACE_NAMES", "OOMTRACE_NAMES_SECONDS"])
def test_a_bad_setting_is_named_and_ignored(tmp_path, name):
    result = run_stand_in(tmp_path, **{name: "maybe"})
    assert result.stderr.count(f"ignoring {name}=maybe: give") == 1
    assert "argument" in {block["name"] for block in result.device()["live"]}
