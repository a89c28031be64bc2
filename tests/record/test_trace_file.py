"""The trace's file through trouble that passes, on a small disk, emptied, and away from home."""

import os
import stat
import subprocess
import time

import pytest
from forked import run_forked
from harness import MIB, PROGRAMS, Run, environment, run_steps
from hazards.support import LIBRARY_PATH, compactions, content, requests_mib

FIGURES = f"{9000 * MIB} bytes of memory on GPU 0 were refused"


def run_in_two_parts(folder, first, between, second, **settings):
    """Calls `between` while the program waits."""
    command = [PROGRAMS / "steps", "link", *first.split(), "copy", "wait", *second.split()]
    env = environment(folder, LD_LIBRARY_PATH=LIBRARY_PATH, **settings)
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, cwd=folder, env=env, text=True, **pipes) as program:
        assert "copy 0\n" in iter(program.stdout.readline, "")
        between(Run(folder, None, "", ""))
        stdout, stderr = program.communicate("\n")
    return Run(folder, program.returncode, stdout, stderr)


def assert_whole_and_reported(result, requests):
    assert result.stderr.count("oomtrace: ") == 1
    assert "oomtrace: GPU 0 ran out of memory" in result.stderr
    assert not result.process()["partial"]
    assert requests is None or requests_mib(result) == requests
    assert [block["bytes"] for block in result.device()["live"]] == [7 * MIB]


def test_a_spell_without_descriptors_loses_nothing(tmp_path):
    result = run_steps(tmp_path, "alloc:7 descriptors:64 churn:3000 descriptors alloc:9000 exit:1")
    assert_whole_and_reported(result, [7, *[1] * 3000, 9000])


def test_nor_does_one_at_a_compaction(tmp_path):
    def is_overdue(run):
        assert len(content(run.file("*.oomtrace"))) > 1.75 * MIB  # it is due at half of the bound
        assert compactions(run) == 0

    probe = run_steps(tmp_path / "probe", "churn:10000")
    per_mib = 10000 * MIB // len(content(probe.file("*.oomtrace")))
    first = f"alloc:7 churn:{per_mib * 13 // 10} descriptors:64 churn:{per_mib * 6 // 10}"
    second = f"descriptors churn:{2 * per_mib} alloc:9000 exit:1"
    result = run_in_two_parts(tmp_path, first, is_overdue, second, OOMTRACE_MAX_SIZE="3M")
    assert_whole_and_reported(result, None)
    assert compactions(result) > 0


def test_a_failure_during_that_spell_gets_its_bare_figures(tmp_path):
    result = run_steps(tmp_path, "alloc:7 descriptors:64 churn:3000 alloc:9000 exit:1")
    assert "Too many open files" in result.stderr
    assert f"{FIGURES} (9000 MiB), with {8192 - 256 - 7} MiB free" in result.stderr
    assert "no failure" not in result.text()


@pytest.mark.parametrize("number", [1, 3], ids=["from the start", "later"])
def test_a_disk_that_is_full_for_a_while_loses_nothing(tmp_path, number):
    def clean(run):
        assert number == 1 or run.process()["partial"]
        (tmp_path / "cleaned").touch()

    settings = {"preload": ["libfaults.so"], "FAULT": "disk", "FAULT_AT": number}
    result = run_in_two_parts(
        tmp_path, "alloc:7 churn:3000", clean, "alloc:9000 exit:1", **settings
    )
    assert_whole_and_reported(result, [7, *[1] * 3000, 9000])


def test_a_pytorch_failure_gets_its_bare_figures_when_there_is_no_trace(tmp_path):
    result = run_forked(tmp_path, "raised_errors", "caught", OOMTRACE_DIR="/dev/null/runs")
    assert result.status == 0
    assert FIGURES in result.stderr.partition("caught")[0]


def small_disk(size):
    return {"preload": ["libfaults.so"], "FAULT": "small-disk", "FAULT_AT": size}


def test_the_trace_keeps_to_a_sixteenth_of_a_small_disk_and_goes_on(tmp_path):
    steps = "alloc:7 churn:30000 alloc:9000 exit:1"
    result = run_steps(tmp_path, steps, LD_LIBRARY_PATH=LIBRARY_PATH, **small_disk(4 * MIB))
    assert_whole_and_reported(result, None)
    assert result.file("*.oomtrace").stat().st_size <= 4 * MIB // 16


def test_it_gives_room_back_when_the_disk_fills(tmp_path):
    def fill(run):
        assert run.file("*.oomtrace").stat().st_size > 1.5 * MIB
        (tmp_path / "filled").touch()

    first, second = "alloc:7 churn:30000", "churn:40000 alloc:9000 exit:1"
    result = run_in_two_parts(tmp_path, first, fill, second, **small_disk(160 * MIB))
    assert_whole_and_reported(result, None)
    assert result.file("*.oomtrace").stat().st_size <= MIB


def test_a_large_trace_goes_on_once_a_little_of_a_full_disk_is_free_again(tmp_path):
    def fill(_):
        (tmp_path / "filled").touch()

    first, second = "alloc:7 churn:100000", "churn:30000 alloc:9000 exit:1"
    result = run_in_two_parts(tmp_path, first, fill, second, **small_disk(120 * MIB))
    assert_whole_and_reported(result, None)


def test_a_removed_trace_gives_its_space_back(tmp_path):
    command = [PROGRAMS / "steps", "link", "alloc:7", "wait", "churn:3000", "wait"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, cwd=tmp_path, env=environment(tmp_path), **pipes) as program:
        program.stdout.readline()
        Run(tmp_path, None, "", "").file("*.oomtrace").unlink()
        program.stdin.write(b"\n")
        program.stdin.flush()
        assert b"churn 0\n" in iter(program.stdout.readline, b"")
        with open(f"/proc/{program.pid}/maps") as maps:
            assert ".oomtrace" not in maps.read()
        program.communicate(b"\n")


def test_what_is_live_may_outgrow_a_small_disk_but_the_trace_does_not(tmp_path):
    steps = "hoard:40000 alloc:9000 exit:1"
    result = run_steps(tmp_path, steps, LD_LIBRARY_PATH=LIBRARY_PATH, **small_disk(3 * MIB))
    assert FIGURES in result.stderr
    assert "No space left on device" in result.stderr
    assert result.file("*.oomtrace").stat().st_size <= 3 * MIB // 8


@pytest.mark.parametrize("second", ["churn:10 alloc:9000 exit:4", "exit:4"])
def test_a_trace_that_is_emptied_between_events_does_not_kill_the_program(tmp_path, second):
    def empty(run):
        os.truncate(run.file("*.oomtrace"), 0)
        time.sleep(0.01)

    result = run_in_two_parts(tmp_path, "alloc:7", empty, second)
    assert result.status == 4
    assert "something has emptied it" in result.stderr
    assert (FIGURES in result.stderr) == ("alloc" in second)


@pytest.mark.parametrize("churn", [0, 30000], ids=["new", "compacted"])
def test_a_local_copy_is_its_owners_alone(tmp_path, nfs, churn):
    run_steps(
        tmp_path,
        f"alloc:7 churn:{churn} signal:15",
        preexec_fn=lambda: os.umask(0),
        OOMTRACE_MAX_SIZE="1M",
        **nfs,
    )
    (local,) = (tmp_path / "local").glob("*.oomtrace")
    assert stat.S_IMODE(local.stat().st_mode) == 0o600


def test_the_next_run_brings_a_killed_ones_local_copy_home_and_leaves_a_live_ones(tmp_path, nfs):
    def kill_one_and_run_another(_):
        run_steps(tmp_path, "alloc:7 signal:15", OOMTRACE_RUN="killed", **nfs)
        assert len(list((tmp_path / "local").iterdir())) == 2
        run_steps(tmp_path, "alloc:1", OOMTRACE_RUN="next", **nfs)
        assert len(list((tmp_path / "local").iterdir())) == 1

    live = run_in_two_parts(tmp_path, "alloc:1", kill_one_and_run_another, "alloc:2", **nfs)
    assert live.stderr == ""
    assert list((tmp_path / "local").iterdir()) == []
    assert live.device("oomtrace-out/killed")["ledger"]["libraries"] == 7 * MIB


def test_a_link_in_place_of_the_home_copy_is_not_followed(tmp_path, nfs):
    precious = tmp_path / "precious"

    def plant(run):
        home = run.file("*.oomtrace")
        home.rename(precious)
        home.symlink_to(precious)
        before.append(precious.read_bytes())

    before = []
    result = run_in_two_parts(tmp_path, "alloc:1", plant, "alloc:2", **nfs)
    assert precious.read_bytes() == before[0]
    assert requests_mib(result) == [1, 2]
