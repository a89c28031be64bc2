"""oomtrace-replay's command line, and files that are not what they should be."""

import json
import os
import struct

import pytest
from harness import MIB, TESTS, replay, replay_json, run_steps, squeezed

HEADER_SIZE = 96
FIXTURES = sorted((TESTS / "fixtures").glob("*.oomtrace"))


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    steps = "alloc:100 alloc:200 alloc:300 free:1 alloc:9000 free:0 free:2 exit:1"
    return run_steps(tmp_path_factory.mktemp("recorded"), steps)


@pytest.fixture
def trace(recorded):
    content = recorded.file("*.oomtrace").read_bytes()
    return content[: struct.unpack_from("<Q", content, 16)[0]]


def with_length(content):
    return content[:16] + struct.pack("<Q", len(content)) + content[24:]


def assert_one_line(result, status, words):
    assert (result.returncode, result.stdout) == (status, "")
    (line,) = result.stderr.splitlines()
    assert words in line


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda trace: b"", "the file is empty"),
        (lambda trace: b"\x80\x04a pickle" * 20, "not an oomtrace trace"),
        (lambda trace: b"x", "not an oomtrace trace"),
        (lambda trace: trace[:8] + b"\x63" + trace[9:], "version 99 is newer"),
        (lambda trace: trace[:20], "cut off inside its header"),
        (lambda trace: trace[:12] + b"\xff" * 4 + trace[16:], "header is damaged"),
    ],
)
def test_a_file_that_cannot_be_read_gets_one_line(tmp_path, trace, change, words):
    path = tmp_path / "bad.oomtrace"
    path.write_bytes(change(trace))
    for argument in (path, tmp_path):
        result = replay(argument)
        assert_one_line(result, 1, words)
        assert str(path) in result.stderr


def test_a_path_with_no_trace_gets_one_line(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert_one_line(replay("gone", folder=tmp_path), 1, "gone: No such file or directory")
    assert_one_line(replay(folder=tmp_path), 1, "record one with LD_PRELOAD")
    assert_one_line(replay(tmp_path), 1, "no *.oomtrace file")
    assert_one_line(replay(tmp_path / "pipe"), 1, "not a regular file")


def test_a_cut_trace_gives_what_it_holds_and_says_so(tmp_path, trace):
    path = tmp_path / "cut.oomtrace"
    seen = []
    for length in range(HEADER_SIZE, len(trace), 3):
        path.write_bytes(trace[:length])
        report = replay_json(path)
        (process,) = report["processes"]
        assert process["partial"]
        assert "The trace is partial: it is cut off" in report["notes"][0]
        held = sum(device["ledger"]["libraries"] for device in process["devices"]) // MIB
        if seen[-1:] != [held]:
            seen.append(held)
    assert seen == [0, 100, 300, 600, 400, 300]
    assert "The trace is partial" in squeezed(replay(path).stdout)


def test_an_unreadable_trace_does_not_hide_the_rest_of_its_run(tmp_path, trace):
    (tmp_path / "good.oomtrace").write_bytes(trace)
    (tmp_path / "bad.oomtrace").touch()
    report = replay_json(tmp_path)
    assert report["failure"]["bytes"] == 9000 * MIB
    assert "bad.oomtrace: the file is empty" in report["notes"][0]


def test_unknown_records_and_a_longer_header_are_skipped(tmp_path, trace, recorded):
    size = struct.unpack_from("<I", trace, 12)[0]
    header = trace[:12] + struct.pack("<I", size + 8) + trace[16:size] + b"newfield"
    unknown = bytes([200, 0, 3]) + b"new"
    path = tmp_path / "later.oomtrace"
    path.write_bytes(with_length(header + unknown + trace[size:] + unknown))
    assert replay_json(path) == recorded.report()


def assert_contains(report, expected):
    """Later releases may add fields, but change none."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_contains(report[name], value)
    elif isinstance(expected, list):
        for found, value in zip(report, expected, strict=True):
            assert_contains(found, value)
    else:
        assert report == expected


def test_every_format_version_has_a_fixture():
    newest = int(replay("--version").stdout.split()[-1].rstrip(")"))
    assert {path.read_bytes()[8] for path in FIXTURES} == set(range(1, newest + 1))


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.stem)
def test_a_saved_trace_still_opens_whole(path):
    report = json.loads(replay("--format", "json", "--top", "3", path).stdout)
    assert_contains(report, json.loads(path.with_suffix(".json").read_text()))


@pytest.mark.parametrize(
    ("moment", "held"),
    [("failure", [300, 100]), ("Peak", [300, 200, 100]), ("end", []), ("99s", []), ("0", None)],
)
def test_any_moment_can_be_shown(recorded, moment, held):
    devices = recorded.process("--at", moment)["devices"]
    assert [[block["bytes"] // MIB for block in d["live"]] for d in devices] == (
        [] if held is None else [held]
    )
    assert recorded.text("--at", moment).startswith("oomtrace: ")


def test_top_limits_the_lists(recorded):
    device = recorded.device("--top", "1")
    assert (len(device["live"]), device["live_count"]) == (1, 2)


def test_a_report_can_go_to_a_file(recorded, tmp_path):
    result = replay("report", recorded.file("*.oomtrace"), "-o", tmp_path / "out.txt")
    assert (result.returncode, result.stdout) == (0, "")
    assert (tmp_path / "out.txt").read_text() == recorded.text()
    assert_one_line(replay("-o", "/dev/full", folder=recorded.folder), 1, "No space left")


def test_a_trace_is_never_overwritten_by_its_report(recorded):
    path = recorded.file("*.oomtrace")
    before = path.read_bytes()
    assert_one_line(replay("-o", path, folder=recorded.folder), 2, "looks like a trace")
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--format", "xml"], "--format takes text"),
        (["--top", "-1"], "--top takes a whole number"),
        (["--at", "nan"], "--at takes"),
        (["--failure", "0"], "--failure takes"),
        (["--failure", "2"], "there is no failure 2"),
        (["--colour"], "--colour"),
    ],
)
def test_wrong_usage_gets_status_2(recorded, arguments, words):
    assert_one_line(replay(*arguments, folder=recorded.folder), 2, words)
