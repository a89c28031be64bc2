"""While the analyser runs, the program's descriptors, memory and signals are as they were."""

import contextlib
import fcntl
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import LIBRARY, PROGRAMS, TESTS, environment
from hazards.support import LIBRARY_PATH

# It stands for an analyser that takes a long time.
WAITING_ANALYSER = """#!/bin/sh
[ "$1" = --live-now ] || [ "$1" = --live-compact ] || exit 0
echo $$ >&2
read -r line <go
"""
KERNELS = pytest.mark.parametrize("fault", ["none", "old-kernel"])


@contextlib.contextmanager
def reporting(folder, *words, fault="none"):
    """Gives the program and its analyser's pid, once the analyser has started."""
    for part in ("lib", "bin"):
        (folder / part).mkdir()
    shutil.copy(LIBRARY, folder / "lib")
    (folder / "bin/oomtrace-replay").write_text(WAITING_ANALYSER)
    (folder / "bin/oomtrace-replay").chmod(0o755)
    os.mkfifo(folder / "go")
    env = environment(
        folder,
        LD_PRELOAD="lib/liboomtrace.so libfaults.so",
        LD_LIBRARY_PATH=LIBRARY_PATH,
        FAULT=fault,
        OOMTRACE_MAX_SIZE="1M",
    )
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [sys.executable, TESTS / "hazards/reporting.py", *words]
    with subprocess.Popen(command, cwd=folder, env=env, text=True, **pipes) as program:
        try:
            yield program, int(program.stderr.readline())
        finally:
            program.kill()


def state_of(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    return None


def parent_of(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("PPid:")[2].split()[0])


def is_alive(pid):
    return state_of(pid) not in ("Z", None)


def eventually(condition):
    """The limit is far beyond any scheduler's delay, and short of the analyser's own."""
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def has_ended(stream):
    return bool(select.select([stream], [], [], 20)[0]) and stream.read() == ""


@KERNELS
def test_what_the_program_closes_is_closed(tmp_path, fault):
    with reporting(tmp_path, "obey", fault=fault) as (program, analyser):
        print("close", file=program.stdin, flush=True)
        assert has_ended(program.stdout)
        with open(tmp_path / "lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        assert is_alive(analyser)


def test_no_process_looks_like_a_second_copy_of_the_job(tmp_path):
    with reporting(tmp_path) as (program, analyser):
        supervisor = Path(f"/proc/{parent_of(analyser)}")
        assert supervisor.name != str(program.pid)
        assert eventually(lambda: (supervisor / "statm").read_text().split()[1] == "0")
        assert (supervisor / "cmdline").read_text() == ""
        assert (supervisor / "comm").read_text() == "oomtrace\n"


@KERNELS
@pytest.mark.parametrize(
    ("words", "sent", "status"),
    [
        ([], signal.SIGKILL, -9),
        ([], signal.SIGTERM, -15),
        (["handler"], signal.SIGTERM, 15),
        (["handler", "compact"], signal.SIGTERM, 15),
    ],
    ids=["kill", "term", "handler that exits", "the same beside a compaction"],
)
def test_a_signal_is_not_held_and_nothing_outlives_the_program(
    tmp_path, words, sent, status, fault
):
    with reporting(tmp_path, *words, fault=fault) as (program, analyser):
        program.send_signal(sent)
        assert program.wait(20) == status
        assert has_ended(program.stdout)
        assert has_ended(program.stderr)
        assert eventually(lambda: not is_alive(analyser))


def test_a_program_that_adopts_orphans_gets_none(tmp_path):
    with reporting(tmp_path, "subreaper") as (program, _):
        (tmp_path / "go").write_text("\n")
        assert program.communicate() == ("no children\n", "")


def stopped_compactor(folder):
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            is_compactor = (
                f"--live-compact\0{folder}".encode() in (process / "cmdline").read_bytes()
            )
            if is_compactor and state_of(process.name) == "T" and has_second_file(folder):
                return int(process.name)
    return None


def has_second_file(folder):
    return any(folder.glob("oomtrace-out/*/*.new"))


def test_a_kill_during_compaction_leaves_no_second_file(tmp_path):
    command = [PROGRAMS / "steps", "link", "churn:100000000"]
    env = environment(tmp_path, OOMTRACE_MAX_SIZE="2M")
    with subprocess.Popen(command, cwd=tmp_path, env=env, start_new_session=True) as program:
        while not (compactor := stopped_compactor(tmp_path)):
            os.killpg(program.pid, signal.SIGCONT)
            while not has_second_file(tmp_path):
                assert program.poll() is None
            os.killpg(program.pid, signal.SIGSTOP)
            time.sleep(0.02)
        program.kill()
    assert eventually(lambda: not is_alive(compactor) and not has_second_file(tmp_path))
