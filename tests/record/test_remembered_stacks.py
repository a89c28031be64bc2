"""The recorder remembers stacks, code objects and shapes. A stale answer would show in these."""

import json
import sys

import pytest
from harness import PYTHONS, TESTS, run
from hazards.support import (
    CALL,
    HAZARDS,
    LIBRARY_PATH,
    compactions,
    content,
    numbers_in,
    records,
    run_hazard,
)
from test_python_stacks import SUPPORTED

ORIGIN, NATIVE_STACK, BLOCK_FREE = 2, 7, 35


def assert_stacks_equal_glibcs(result):
    """Reads the raw records, since a report adds frames for inlined functions."""
    assert (result.status, result.stderr) == (0, "")
    rows = [list(map(int, line.split())) for line in result.stdout.splitlines()]
    assert len({tuple(row[1:]) for row in rows}) > 100
    trace = content(result.file("*.oomtrace"))
    callers = [list(numbers_in(fields))[4::2] for fields in records(trace, NATIVE_STACK)]
    calls = (list(numbers_in(fields)) for fields in records(trace, CALL))
    recorded = {call[4]: call[8] and callers[call[8] - 1] for call in calls if call[4]}
    assert recorded == {row[0]: row[1:] for row in rows}


@pytest.mark.parametrize("bound", ["128M", "1M"])
def test_native_stacks_that_look_alike_equal_glibcs(tmp_path, bound):
    result = run_hazard(tmp_path, HAZARDS / "look_alikes", "open", OOMTRACE_MAX_SIZE=bound)
    assert_stacks_equal_glibcs(result)
    assert bool(compactions(result)) == (bound == "1M")
    trace = content(result.file("*.oomtrace"))
    *_, last_free = records(trace, BLOCK_FREE)
    origin = list(records(trace, ORIGIN))[next(numbers_in(last_free)) - 1]
    assert list(numbers_in(origin)) == [result.process()["pid"], 0, 0, 1]


def test_a_repeated_native_stack_needs_no_unwinder(tmp_path):
    result = run_hazard(tmp_path, HAZARDS / "look_alikes", "closed")
    assert_stacks_equal_glibcs(result)


def test_the_same_code_from_another_file_gets_its_own_names(tmp_path):
    plugins = ["libfirst.so", "libthird.so"]
    result = run_hazard(tmp_path, HAZARDS / "host", *plugins, preload=["libcuda.so.1"])
    assert len(set(result.stdout.split())) == 1
    stacks = [{frame["function"] for frame in block["stack"]} for block in result.device()["live"]]
    assert sorted(name for stack in stacks for name in stack & {"first", "third"}) == [
        "first",
        "third",
    ]


@pytest.mark.parametrize(
    ("release", "bound"), [*((release, "128M") for release in SUPPORTED), ("3.12", "1M")]
)
def test_python_code_that_looks_alike_gives_the_interpreters_own_frames(tmp_path, release, bound):
    command = [PYTHONS / release / "bin/python", TESTS / "programs/python_look_alikes.py"]
    path = f"{HAZARDS / 'bindings'}:{LIBRARY_PATH}"
    result = run_hazard(
        tmp_path,
        *command,
        preload=["libtorch_python.so"],
        LD_LIBRARY_PATH=path,
        OOMTRACE_MAX_SIZE=bound,
    )
    assert (result.status, result.stderr) == (0, "")
    lines = map(json.loads, result.stdout.splitlines())
    expected = {size: (size % 2, stack) for size, stack in lines}
    assert len(expected) > 100
    assert expected == {
        block["bytes"]: (device["ordinal"], block["stack"])
        for device in result.process()["devices"]
        for block in device["live"]
    }
    assert bool(compactions(result)) == (bound == "1M")


SHAPES = """
import itertools, json, os, torch
shapes = [*itertools.permutations([2, 3, 4]), (24,), (24, 1), (1, 24), (4, 6), (6, 4)]
kept = []
for _ in range(2):
    for size in range(35000):
        torch.empty(1 + size % 100, device="cuda")
    for shape, dtype in itertools.product(shapes, [torch.float32, torch.int32]):
        kept.append(torch.empty(shape, dtype=dtype, device="cuda"))
print(json.dumps({hex(t.data_ptr()): [t.shape, str(t.dtype)] for t in kept}), flush=True)
os._exit(0)
"""


def test_shapes_that_look_alike_stay_apart_across_compactions(tmp_path):
    settings = {"preload": ["libruntime.so"], "OOMTRACE_MAX_SIZE": "1M"}
    result = run(tmp_path, sys.executable, "-c", SHAPES, **settings)
    live = result.device()["live"]
    assert compactions(result)
    assert json.loads(result.stdout) == {
        block["address"]: [block["shape"], f"torch.{block['dtype']}"] for block in live
    }


def kept_blocks(folder, source, **settings):
    """What the script printed about each address, and the live block there."""
    result = run(folder, sys.executable, "-c", source, preload=["libruntime.so"], **settings)
    assert (result.status, result.stderr) == (0, "")
    live = {block["address"]: block for block in result.device()["live"]}
    return [(said, live[address]) for address, said in json.loads(result.stdout).items()]


MANY_SHAPES = """
import json, os, torch
kept = []
for turn in range(2):
    for size in range(40000):
        tensor = torch.empty(1 + size % 200, 1 + size // 200, device="cuda")
        if size % 97 == turn:
            kept.append(tensor)
print(json.dumps({hex(t.data_ptr()): t.shape for t in kept}), flush=True)
os._exit(0)
"""


def test_shapes_stay_right_as_their_table_grows_fills_and_starts_afresh(tmp_path):
    blocks = kept_blocks(tmp_path, MANY_SHAPES)
    assert len(blocks) > 800
    assert [block["shape"] for _, block in blocks] == [shape for shape, _ in blocks]


LOANS = """
import json, os, sys, torch
kept = []
def stack():
    frame, frames = sys._getframe(1), []
    while frame:
        frames += [frame.f_lineno] * (frame.f_code.co_filename == "<string>")
        frame = frame.f_back
    return frames
def hook(gradient):
    kept.append((torch.empty(9, device="cuda"), stack() + caller))
def step(mib):
    global caller
    weight = torch.ones(mib << 18, device="cuda", requires_grad=True)
    hidden = weight * 2
    hidden.register_hook(hook)
    caller = stack(); (hidden * hidden).sum().backward()
    kept.append((weight.grad, caller))
for mib in [1, 2, 1]:
    step(mib)
    step(mib)
print(json.dumps({hex(t.data_ptr()): lines for t, lines in kept}), flush=True)
os._exit(0)
"""


def test_each_backward_pass_and_its_hooks_get_the_lines_of_their_own_caller(tmp_path):
    blocks = kept_blocks(tmp_path, LOANS)
    assert len({tuple(lines) for lines, _ in blocks}) == 4
    for lines, block in blocks:
        assert [frame["line"] for frame in block["stack"] if frame["file"] == "<string>"] == lines


STREAMS = """
import json, os, torch
streams = [torch.cuda.default_stream(), torch.cuda.Stream(), torch.cuda.Stream(priority=-1)]
streams += [torch.cuda.Stream(), torch.cuda.ExternalStream(streams[1].cuda_stream)]
kept = []
for stream in streams * 2:
    with torch.cuda.stream(stream):
        kept += [(torch.empty(9, device="cuda"), stream.cuda_stream) for _ in range(2)]
print(json.dumps({hex(t.data_ptr()): hex(handle) for t, handle in kept}), flush=True)
os._exit(0)
"""


def test_each_block_has_the_stream_that_was_current(tmp_path):
    blocks = kept_blocks(tmp_path, STREAMS)
    assert len({handle for handle, _ in blocks}) == 4
    assert [block["stream"] for _, block in blocks] == [handle for handle, _ in blocks]
