"""Runs programs on the simulated GPU, traced or not, and reads their reports."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
ROOT = TESTS.parent
BUILD = Path(os.environ.get("OOMTRACE_BUILD", ROOT / "build"))
PYTHONS = Path(sys.base_prefix).parent
LIBRARY = BUILD / "lib/liboomtrace.so"
REPLAY = BUILD / "bin/oomtrace-replay"
LAUNCHER = BUILD / "bin/oomtrace-run"
FIT = BUILD / "bin/oomtrace-fit"
PROGRAMS = BUILD / "tests"
MIB = 1 << 20
GIB = 1 << 30


def environment(folder, traced=True, preload=(), **settings):
    libraries = ["liboomtrace.so"] * traced + list(preload)
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "LANG": "C.UTF-8",
        "PYTHONDONTWRITEBYTECODE": "1",
        "OOMTRACE_NAMES_SECONDS": "100",  # no test may depend on how busy the machine is
        "LD_LIBRARY_PATH": f"{BUILD / 'lib'}:{BUILD / 'sim'}:{PROGRAMS}",
        "LD_PRELOAD": " ".join(libraries),
        **{name: str(value) for name, value in settings.items()},
    }


def execute(command, folder, env, **options):
    return subprocess.run(
        [str(part) for part in command],
        cwd=folder,
        env=env,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        check=False,
        **options,
    )


def replay(*arguments, folder=None, **settings):
    return execute([REPLAY, *arguments], folder, {k: str(v) for k, v in settings.items()})


def replay_json(*arguments, folder=None):
    result = replay("--format", "json", "--top", "0", *arguments, folder=folder)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


@dataclass
class Run:
    folder: Path
    status: int
    stdout: str
    stderr: str

    def report(self, *arguments):
        return replay_json(*arguments, folder=self.folder)

    def text(self, *arguments):
        return replay(*arguments, folder=self.folder).stdout

    def process(self, *arguments):
        (process,) = self.report(*arguments)["processes"]
        return process

    def device(self, *arguments):
        (device,) = self.process(*arguments)["devices"]
        return device

    def file(self, pattern):
        (path,) = self.folder.glob(f"oomtrace-out/*/{pattern}")
        return path

    def witness(self, name="witness.json"):
        return json.loads((self.folder / name).read_text())


def run(folder, *command, preexec_fn=None, **settings):
    folder.mkdir(parents=True, exist_ok=True)
    result = execute(command, folder, environment(folder, **settings), preexec_fn=preexec_fn)
    return Run(folder, result.returncode, result.stdout, result.stderr)


def run_steps(folder, steps, route="link", **settings):
    return run(folder, PROGRAMS / "steps", route, *steps.split(" "), **settings)


def run_torch(folder, scenario, *arguments, preload=(), **settings):
    script = TESTS / "scenarios" / f"{scenario}.py"
    preload = ["libruntime.so", *preload]
    return run(folder, sys.executable, script, *arguments, preload=preload, **settings)


def line_with(path, text):
    (number,) = (n for n, line in enumerate(path.read_text().splitlines(), 1) if text in line)
    return number


def squeezed(text):
    """The text with its wrapping and alignment taken out."""
    return " ".join(text.split())
