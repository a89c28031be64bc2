"""OOMTRACE_MAX_TOTAL bounds the folder of runs, and removes nothing that is not its to remove."""

import os
import shutil
import socket
import struct
import subprocess

import pytest
from harness import BUILD, MIB, PROGRAMS, environment, execute, run_steps

ENDING_AT, COMPACTIONS_AT = 52, 68  # in a trace's header


def serve(folder, steps="alloc:1", **settings):
    """One life of a service. Returns its trace, which is then made to take 2 MiB."""
    before = set(traces(folder))
    assert "oomtrace: ignoring" not in run_steps(folder, steps, **settings).stderr
    (trace,) = set(traces(folder)) - before
    times = trace.stat()
    with trace.open("r+b") as file:
        file.truncate(2 * MIB)
    os.utime(trace, ns=(times.st_atime_ns, times.st_mtime_ns))
    return trace


def traces(folder):
    return sorted(folder.glob("oomtrace-out/*/*.oomtrace"))


def size_of(folder):
    return sum(path.stat().st_size for path in folder.glob("oomtrace-out/**/*") if path.is_file())


def squeeze(folder):
    return run_steps(folder, "alloc:1", OOMTRACE_MAX_TOTAL="1M", OOMTRACE_RUN="last")


@pytest.mark.parametrize("name", [{}, {"OOMTRACE_RUN": "service"}])
@pytest.mark.parametrize("ending", ["signal:9", "signal:11", "abort", "alloc:9000 exit:1"])
def test_a_service_that_is_restarted_for_ever_stays_within_it(tmp_path, ending, name):
    lives = []
    for _ in range(8):
        lives.append(serve(tmp_path, f"alloc:1 {ending}", OOMTRACE_MAX_TOTAL="7 MiB", **name))
        assert size_of(tmp_path) <= 7 * MIB
    assert set(traces(tmp_path)) == set(lives[-3:])
    assert len(list(tmp_path.glob("oomtrace-out/*/"))) <= 4
    assert len(list(tmp_path.glob("oomtrace-out/*/*.symbols"))) <= 3
    assert len(list(tmp_path.glob("oomtrace-out/*/.*.trouble"))) <= 3


def test_it_is_off_by_default(tmp_path):
    lives = [serve(tmp_path, "alloc:1 signal:9") for _ in range(8)]
    assert set(traces(tmp_path)) == set(lives)


def test_a_whole_run_goes_with_its_folder(tmp_path):
    old = serve(tmp_path, "alloc:9000 exit:1")
    newer = serve(tmp_path)
    run_steps(tmp_path, "alloc:1", OOMTRACE_MAX_TOTAL="3M")
    assert (old.parent.exists(), newer.exists()) == (False, True)


def test_the_users_files_copies_and_links_stay(tmp_path):
    old = serve(tmp_path, "alloc:9000 exit:1", OOMTRACE_RUN="old")
    renamed = serve(tmp_path)
    renamed = renamed.parent.rename(renamed.parent.with_name("keep this")) / renamed.name
    outside = shutil.copytree(old.parent, tmp_path / "outside")
    (tmp_path / "oomtrace-out/linked").symlink_to(outside)
    own = {
        "report.json": b'{"accuracy": 1}',
        "best.oomtrace": old.read_bytes(),
        "host-1.oomtrace": b"no trace",
        "notes.symbols": b"mine",
        old.name + ".new": b"mine",
        ".printed-by-me": b"mine",
    }
    for name, content in own.items():
        (old.parent / name).write_bytes(content)
    link = old.with_name(old.stem + "-2.oomtrace")
    link.symlink_to(outside / old.name)
    before = sorted(outside.iterdir())
    squeeze(tmp_path)
    assert not old.exists()
    assert {name: (old.parent / name).read_bytes() for name in own} == own
    assert renamed.exists()
    assert link.exists()
    assert sorted(outside.iterdir()) == before


@pytest.mark.parametrize("hidden", [False, True])
def test_a_live_process_keeps_its_trace_even_if_proc_does_not_show_it(tmp_path, hidden):
    command = [PROGRAMS / "steps", "link", "alloc:1", "wait", "alloc:9000", "exit:1"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    env = environment(tmp_path)
    with subprocess.Popen(command, cwd=tmp_path, env=env, text=True, **pipes) as live:
        live.stdout.readline()
        (trace,) = traces(tmp_path)
        if hidden:  # as another container's is
            with trace.open("r+b") as file:
                file.seek(file.read(4096).index(b"identity") + len("identity") + 1)
                file.write(b"x")
        dead = serve(tmp_path)
        squeeze(tmp_path)
        assert (trace.exists(), dead.exists()) == (True, False)
        assert "Asked for 8.79 GiB" in live.communicate("\n")[1]


def as_if_from(trace, host, recorded_elsewhere):
    """A killed process's trace, from a host with a name of the same length."""
    own = socket.gethostname()
    host = host * len(own)
    content = trace.read_bytes().replace(own.encode(), host.encode())
    if recorded_elsewhere:
        fact = b"\x09directory"
        at = content.index(fact)  # it becomes local_path, and its value loses a byte
        content = content[:at] + b"\x0alocal_path" + bytes([content[at + len(fact)] - 1])
        content += trace.read_bytes()[len(content) :]
    assert struct.unpack_from("<I", content, ENDING_AT) == (0,)
    trace.unlink()
    moved = trace.with_name(trace.name.replace(own, host))
    moved.write_bytes(content)
    return moved


def test_a_killed_containers_trace_goes_but_another_hosts_copy_may_be_live(tmp_path):
    container = as_if_from(serve(tmp_path, "alloc:1 signal:9"), "c", recorded_elsewhere=False)
    node = as_if_from(serve(tmp_path, "alloc:1 signal:9"), "n", recorded_elsewhere=True)
    assert "processes that may still be running" in squeeze(tmp_path).stderr
    assert (container.exists(), node.exists()) == (False, True)


@pytest.mark.parametrize("size", ["lots", "5", "0", "-1G", "1,5G", "100K"])
def test_a_bad_size_is_named_once_and_removes_nothing(tmp_path, size):
    old = serve(tmp_path)
    (line,) = run_steps(tmp_path, "alloc:1", OOMTRACE_MAX_TOTAL=size).stderr.splitlines()
    assert line.startswith(f"oomtrace: ignoring OOMTRACE_MAX_TOTAL={size}: give a size")
    assert old.exists()


def test_a_compacted_trace_is_still_known_by_its_opening(tmp_path):
    command = [BUILD / "bench/rank", "10", "300000"]
    env = environment(tmp_path, OOMTRACE_MAX_SIZE="2M")
    execute(command, tmp_path, env, input="x")
    (trace,) = traces(tmp_path)
    assert struct.unpack_from("<I", trace.read_bytes(), COMPACTIONS_AT) > (0,)
    os.truncate(trace, 2 * MIB)
    squeeze(tmp_path)
    assert not trace.exists()


def test_the_first_rank_to_fail_stays_while_others_of_its_job_run(tmp_path):
    env = environment(tmp_path, OOMTRACE_MAX_TOTAL="1M", OOMTRACE_RUN="job")
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    start = [PROGRAMS / "steps", "link", "churn:20000", "copy", "wait"]
    endings = [["alloc:9000", "exit:1"], [], ["alloc:9000", "exit:1"]]
    ranks = [
        subprocess.Popen(
            start + ending, cwd=tmp_path, env=env | {"RANK": str(rank)}, text=True, **pipes
        )
        for rank, ending in enumerate(endings)
    ]
    for rank in ranks:
        assert "copy 0\n" in iter(rank.stdout.readline, "")
    for rank in ranks:
        rank.communicate("\n")
    assert len(traces(tmp_path)) == 3
    assert "the first was rank 0" in (tmp_path / "oomtrace-out/job/report.txt").read_text()
    squeeze(tmp_path)
    assert len(traces(tmp_path)) == 1


@pytest.mark.parametrize("name", [{}, {"OOMTRACE_RUN": "service"}])
@pytest.mark.parametrize("left_out", ["", ".*"], ids=["whole", "without hidden files"])
def test_a_copy_that_was_set_aside_stays(tmp_path, name, left_out):
    original = serve(tmp_path, "alloc:9000 exit:1", **name).parent
    copy = tmp_path / "oomtrace-out/for-the-bug-report"
    shutil.copytree(original, copy, ignore=shutil.ignore_patterns(left_out))
    before = sorted(copy.iterdir())
    squeeze(tmp_path)
    assert sorted(copy.iterdir()) == before
    assert not list(original.glob("*.oomtrace"))
