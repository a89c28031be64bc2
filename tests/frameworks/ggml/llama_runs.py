"""Runs conda-forge's unmodified llama.cpp on the simulated card."""

import re
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from gguf_models import MODELS
from harness import MIB, Run, environment, execute

RELEASES = [7700, *(pytest.param(number, marks=pytest.mark.long) for number in (6800, 7880))]
ROLES = {"model": "parameter", "KV": "kv_cache", "RS": "kv_cache", "compute": "compute_buffer"}
# More than one microbatch, since each letter is a token. The CPU then has next to nothing to do.
ONE_PROMPT = ("-p", "a" * 600, "-n", "1", "-t", "1", "--seed", "1", "--no-warmup")


def installed(release):
    return Path(sys.prefix).parent / f"llama/{release}"


@dataclass(frozen=True)
class Llama:
    folder: Path
    release: int = 7700
    model: str = "small"
    cards: int | str = 8192
    # Its own libraries, put in front of the recorder, bind as they do in a -Bsymbolic build.
    is_hooked: bool = True

    def on(self, cards):
        return replace(self, cards=cards)

    def file(self, model=None):
        path = self.folder / f"{model or self.model}.gguf"
        return path if path.exists() else MODELS[model or self.model].write(path)

    def tool(self, name):
        return installed(self.release) / f"bin/llama-{name}"

    def command(self, flags):
        tool = self.tool("cli" if self.release == 6800 else "completion")
        return [tool, "-m", self.file(), *ONE_PROMPT, "-no-cnv", *flags.split()]

    def environment(self, folder, preload=(), **settings):
        settings = {"SIMGPU_CARDS_MIB": self.cards, "GGML_NO_BACKTRACE": 1} | settings
        variables = environment(folder, preload=["libruntime.so", *preload], **settings)
        for name in () if self.is_hooked else ("llama", "ggml-base", "ggml-cuda"):
            library = installed(self.release) / f"lib/lib{name}.so"
            variables["LD_PRELOAD"] = f"{library} {variables['LD_PRELOAD']}"
        return variables

    def new_folder(self):
        folder = self.folder / f"run-{len(list(self.folder.glob('run-*')))}"
        folder.mkdir()
        return folder

    def execute(self, command, **settings):
        folder = self.new_folder()
        variables = self.environment(folder, **settings)
        result = execute(command, folder, variables, stdin=subprocess.DEVNULL)
        return Run(folder, result.returncode, result.stdout, result.stderr)

    def run(self, flags, **settings):
        return self.execute(self.command(flags), **settings)

    def fits(self, flags):
        run = self.run(flags, traced=False)
        if run.status and not re.search("out of memory|: CUDA error", run.stderr):
            # A thread writes the log, so a crash may overtake the line that gives the reason.
            assert run.status < 0, run.stderr
            assert self.run(flags).report()["failures"], run.stderr
        return run.status == 0


def root_of(run):
    return run.report()["findings"][0]


def plan_of(finding):
    """The flags of the remedies that go together."""
    settings = [remedy["setting"] for remedy in finding["remedies"] if remedy["in_plan"]]
    return {setting["name"]: setting["value"] or "" for setting in settings}


def typed(plan):
    return " ".join(f"{name} {value}" for name, value in plan.items())


def other_ways(finding):
    return [found[1] for text in finding["advice"] if (found := re.match(r"Or (-.*?): ", text))]


def logged_buffers(log, card=0):
    """llama.cpp's own account, in bytes by role."""
    sizes = dict.fromkeys(ROLES.values(), 0)
    for kind, size in re.findall(rf"CUDA{card} +(\w+) buffer size = +([\d.]+) MiB", log):
        sizes[ROLES[kind]] += float(size) * MIB
    return sizes


def last_true(is_true, low, high):
    """Given that it is true at `low` and false at `high`."""
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if is_true(middle) else (low, middle)
    return low
