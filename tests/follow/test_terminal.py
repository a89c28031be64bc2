"""`watch` in tmux, under a shell with job control."""

import os
import re
import signal
import subprocess
import termios

import pytest
from built_trace import Machine
from harness import REPLAY
from watching import eventually

PROMPT = "ready>"


class Terminal:
    def __init__(self, folder):
        self.folder = folder
        # Unlike bash, this shell would not mend the terminal's modes after a careless command.
        shell = f"exec env -i TERM=screen PS1='{PROMPT} ' dash -i"
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", 100, "-y", 30, shell)
        self.shows(PROMPT)
        self.tty = os.open(self.ask("pane_tty"), os.O_RDWR | os.O_NOCTTY)

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-S", "tmux.socket", *map(str, arguments)]
        env = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "SHELL": "/bin/sh"}
        return subprocess.check_output(command, cwd=self.folder, env=env, encoding="utf-8")

    def ask(self, name):
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def shows(self, pattern):
        return eventually(self.screen, lambda screen: re.search(pattern, screen, re.S))

    def state(self):
        flags = [self.ask(name) for name in ("alternate_on", "cursor_flag", "wrap_flag")]
        return flags, termios.tcgetattr(self.tty)

    def watch(self, arguments=""):
        """Returns its pid, once it has drawn."""
        self.press(f"sh -c 'echo $$ >pid; exec {REPLAY} watch {arguments}'", "Enter")
        self.shows("quits")
        return int((self.folder / "pid").read_text())

    def status(self):
        self.shows(rf"{PROMPT}\s*$")
        self.press("echo status=$?", "Enter")
        return int(re.findall(r"status=(\d+)", self.shows(r"status=\d+"))[-1])


@pytest.fixture
def terminal(tmp_path):
    terminal = Terminal(tmp_path)
    yield terminal
    os.close(terminal.tty)
    terminal.tmux("kill-server")


def many_ranks(folder, count):
    machine = Machine(10**6)
    for rank in range(count):
        machine.process(RANK=rank).tensor(100 if rank != 5 else 200_000)
    (folder / "oomtrace-out").mkdir()
    machine.write(folder / "oomtrace-out")


def is_gone(pid):
    try:
        with open(f"/proc/{pid}/stat") as file:
            return file.read().rpartition(") ")[2][0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.parametrize(
    ("way", "status"),
    [("q", 0), ("C-c", 130), ("C-\\", 131), (signal.SIGTERM, 143), (signal.SIGHUP, 129)],
)
def test_every_way_out_leaves_the_terminal_as_it_was(terminal, way, status):
    terminal.press("echo earlier-output", "Enter")
    terminal.shows(f"\nearlier-output\n{PROMPT}")
    before = terminal.state()
    pid = terminal.watch()
    assert terminal.state() != before
    assert "earlier-output" not in terminal.screen()
    terminal.press(way) if isinstance(way, str) else os.kill(pid, way)
    assert terminal.status() == status
    assert terminal.state() == before
    assert "earlier-output" in terminal.screen()
    assert "quits" not in terminal.screen()


def test_it_can_be_suspended_and_brought_back(terminal, stage):
    job, before = stage.puppet().do("malloc(100)"), terminal.state()
    pid = terminal.watch("--interval 0.05")
    during = terminal.state()
    for resume in (["fg"], ["bg", "fg"]):
        terminal.press("C-z")
        terminal.shows(rf"Stopped.*{PROMPT}\s*$")
        for command in resume:
            job.do("malloc(100)")
            assert terminal.state() == before
            assert "quits" not in terminal.screen()
            terminal.press(command, "Enter")
        terminal.shows("allocations.*quits")
        assert terminal.state() == during
    terminal.shows(r"allocations +400.00 MiB")
    terminal.press("C-z")
    terminal.shows(rf"Stopped.*{PROMPT}\s*$")
    os.kill(pid, signal.SIGTERM)
    os.kill(pid, signal.SIGCONT)
    eventually(lambda: is_gone(pid))
    assert terminal.state() == before


@pytest.mark.parametrize("prefix", ["", "trap '' HUP"])
def test_it_ends_with_its_terminal(terminal, prefix):
    terminal.press(prefix, "Enter")
    pid = terminal.watch("--interval 0.05")
    terminal.tmux("new-window", "-k", "-t", "0", "cat")
    eventually(lambda: is_gone(pid))


def test_it_shows_a_run_from_before_its_start_until_after_its_files_have_gone(terminal, stage):
    terminal.watch("--interval 0.05")
    terminal.shows("waiting for a run in oomtrace-out")
    job = stage.puppet().do("block(64, ('model.py', 7)); drop(block(1024, offset=0))")
    terminal.shows(r"running for.*peak in use +1.06 GiB.*Holds most +64.00 MiB +in 1 +model.py:7")
    job.do("fail()")
    terminal.shows(f"1 failure.*Failed .* ago: pid {job.pid} was refused 1.00 TiB on GPU 0")
    job.end()
    terminal.shows("over after.*exited 0: this is as of its last record")
    next(stage.folder.glob("oomtrace-out/*/*.oomtrace")).unlink()
    assert "model.py" not in terminal.shows("traces have gone.*Failed.*quits\n*$")


def test_it_fits_any_size_at_once(terminal, tmp_path):
    many_ranks(tmp_path, 200)
    terminal.watch("--interval 1h")
    first = terminal.shows("Holds most.*quits")
    for width, height in [(80, 24), (200, 60), (40, 10), (20, 4), (61, 15), (2, 2), (1, 1)]:
        terminal.tmux("resize-window", "-x", width, "-y", height)
        opening = re.escape("oomtrace: over"[: width - 1])
        lines = terminal.shows(rf"^{opening}" + (r".*q quits[^\n]*\n+$" * (height > 4))).split("\n")
        assert len(lines) == height + 1
        if height > 4:
            terminal.shows(r"GPU 0 .*peak in use +195.31 GiB")
        if width == 200:
            terminal.shows(r"rows 1 to 34 of 200")
    terminal.tmux("resize-window", "-x", 100, "-y", 30)
    eventually(terminal.screen, first.__eq__)


def test_names_stay_text_and_wide_ones_are_cut(terminal, stage):
    name = "\x1b[2J\n" + "模型" * 70
    stage.puppet().do(f"malloc(10, ({name!a}, 1))")
    terminal.watch()
    terminal.shows(r"^oomtrace: .*in 1 +\\x1b\[2J\\x0a[模型]{20,}…\n\n  q quits")


def test_keys_choose_among_hundreds_of_ranks(terminal, tmp_path):
    many_ranks(tmp_path, 200)
    terminal.watch("--interval 1h")
    for keys, rank in [
        ([], 5),
        (["Down"], 0),
        (["j", "j", "Up"], 1),
        (["End"], 199),
        (["F2", "Down", "PPage"], 189),
        (["Home"], 5),
        (["s", "k"], 4),
    ]:
        terminal.press(*keys) if keys else None
        terminal.shows(rf"\n> rank {rank} .*GPU 0 [^\n]* rank {rank}, pid")


def test_without_keys_it_says_how_to_leave(terminal):
    before = terminal.state()
    terminal.watch("</dev/null")
    terminal.shows("Ctrl-C quits")
    terminal.press("junk", "C-c")
    assert terminal.status() == 130
    assert terminal.state() == before
