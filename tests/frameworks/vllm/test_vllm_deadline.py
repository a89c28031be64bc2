"""A worker that its parent will soon kill is not held up, and its report does not die with it.

The analyser here waits to be let through, so no test depends on how long anything takes."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from harness import LIBRARY, REPLAY, environment
from record.test_hidden_analyser import eventually

STAND_IN = Path(__file__).with_name("stand_in")
GATED_ANALYSER = f"""#!{sys.executable} -IS
import os, sys
if sys.argv[1] == os.environ["GATED"]:
    print("waiting", file=sys.stderr, flush=True)
    os.read(os.open("gate", os.O_RDWR), 1)
    print("let through", file=sys.stderr, flush=True)
os.execv("{REPLAY}", ["{REPLAY}", *sys.argv[1:]])
"""


@contextlib.contextmanager
def gated(folder, task, mib, preload=(), **settings):
    """Gives the parent and its worker's pid, once the analyser is at the gate."""
    for part in ("lib", "bin"):
        (folder / part).mkdir()
    shutil.copy(LIBRARY, folder / "lib")
    (folder / "bin/oomtrace-replay").write_text(GATED_ANALYSER)
    (folder / "bin/oomtrace-replay").chmod(0o755)
    os.mkfifo(folder / "gate")
    libraries = " ".join(["lib/liboomtrace.so", *preload])
    env = environment(folder, LD_PRELOAD=libraries, GATED=task, **settings)
    pipes = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE)
    command = [sys.executable, STAND_IN / "forked_worker.py", str(mib)]
    with subprocess.Popen(command, cwd=folder, env=env, text=True, **pipes) as parent:
        next(line for line in parent.stderr if line.startswith("waiting"))
        yield parent, int(parent.stdout.readline())


def let_through(folder, parent):
    """Returns all that is printed from then on."""
    gate = os.open(folder / "gate", os.O_RDWR)
    try:
        os.write(gate, b"\n")
        said = list(parent.stderr)
    finally:
        os.close(gate)
    assert "let through\n" in said
    return "".join(said)


def test_a_clean_end_does_not_wait_for_a_slow_analyser(tmp_path):
    with gated(tmp_path, "--live-finish", 100) as (parent, _):
        assert parent.stdout.readline() == "0\n"
        assert let_through(tmp_path, parent) == "let through\n"
    assert list(tmp_path.glob("oomtrace-out/*/*.symbols"))


def test_a_failure_does_not_wait_for_a_slow_report(tmp_path):
    with gated(tmp_path, "--live-announce", 9000) as (parent, _):
        assert parent.stdout.readline() == "0\n"
        said = let_through(tmp_path, parent)
    assert said.count("oomtrace: ") == said.count("oomtrace: GPU 0 ran out of memory") == 1


def test_a_late_report_finds_a_trace_that_has_gone_home(tmp_path, nfs):
    with gated(tmp_path, "--live-announce", 9000, **nfs) as (parent, _):
        assert parent.stdout.readline() == "0\n"
        assert eventually(lambda: not list(tmp_path.glob("local/**/*.oomtrace")))
        assert "oomtrace: GPU 0 ran out of memory" in let_through(tmp_path, parent)
    assert list(tmp_path.glob("oomtrace-out/*/report.txt"))


def test_the_report_comes_although_the_worker_is_killed(tmp_path):
    with gated(tmp_path, "--live-announce", 9000) as (parent, worker):
        with contextlib.suppress(ProcessLookupError):  # on a very busy machine it has ended
            os.kill(worker, signal.SIGKILL)
        parent.wait()
        assert "oomtrace: GPU 0 ran out of memory" in let_through(tmp_path, parent)
    assert list(tmp_path.glob("oomtrace-out/*/report.txt"))
