"""Programs that do as a test tells them, and `oomtrace-replay watch` beside them."""

import json
import subprocess
import sys
import time

from harness import REPLAY, TESTS, environment, replay

PATIENCE_S = 60


def eventually(look, wanted=bool):
    """What `look` gives once that is as wanted."""
    deadline = time.monotonic() + PATIENCE_S
    while not wanted(seen := look()):
        assert time.monotonic() < deadline, seen
        time.sleep(0.02)
    return seen


def update_of(*arguments, folder=None):
    result = replay("watch", "--once", "--format", "json", "--top", "0", *arguments, folder=folder)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


def devices_in(update):
    return [device for process in update["processes"] for device in process["devices"]]


class Puppet:
    """See tests/programs/puppet.py."""

    def __init__(self, process):
        self.process, self.pid = process, process.pid

    def do(self, command):
        print(command, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "\n"
        return self

    def end(self):
        self.process.communicate()


class Stream:
    def __init__(self, process):
        self.process = process

    def next(self):
        return json.loads(self.process.stdout.readline())

    def until(self, wanted):
        deadline = time.monotonic() + PATIENCE_S
        while not wanted(update := self.next()):
            assert time.monotonic() < deadline, update
        return update

    def fresh(self):
        """An update that was begun after this call."""
        now = time.time()
        self.until(lambda update: update["unix_time"] > now)
        return self.next()


class Stage:
    """Starts processes in a folder, and leaves none running."""

    def __init__(self, folder):
        self.folder, self.processes = folder, []

    def start(self, *command, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.processes.append(
            subprocess.Popen(list(map(str, command)), cwd=self.folder, **pipes | options)
        )
        return self.processes[-1]

    def puppet(self, **settings):
        env = environment(self.folder, **{"OOMTRACE_RUN": "run", "OOMTRACE_NAMES": 0, **settings})
        script = TESTS / "programs/puppet.py"
        quiet = {"stdin": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        return Puppet(self.start(sys.executable, "-S", script, env=env, **quiet)).do("pass")

    def watch(self, *arguments, **options):
        return self.start(REPLAY, "watch", "--interval", "50ms", *arguments, env={}, **options)

    def stream(self, *arguments):
        return Stream(self.watch("--format", "json", "--top", 0, *arguments))

    def clear(self):
        for process in self.processes:
            with process:
                process.kill()
