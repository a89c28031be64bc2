"""Runs a job, checks the verdict, applies the report's first remedy, and runs the job again.

A remedy is applied from its `action` and `value` alone. Some actions change the surroundings. Any
other one is passed to the job's function as the parameter of that name, so "empty-cache" becomes
`empty_cache=True` and "batch" with the value 2 becomes `batch=2`.
"""

import contextlib
import functools
import json
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, replace

from forked import run_forked
from harness import PROGRAMS, Run, environment, execute, run_steps

SCREEN_LINES, SCREEN_COLUMNS = 24, 100


@dataclass(frozen=True)
class Job:
    start: Callable[..., Run]
    knobs: dict
    settings: dict

    def run(self, folder):
        # With libhost.so, NVML's process ids count as this machine's, even in a container.
        preload = ["libhost.so", *self.settings.get("preload", ())]
        return self.start(folder, self.knobs, {**self.settings, "preload": preload})

    def with_remedy(self, remedy):
        action, value = remedy["action"], remedy["value"]
        if action == "set-env":
            name, _, text = value.partition("=")
            return replace(self, settings={**self.settings, name: text})
        knob = {action.replace("-", "_"): True if value is None else value}
        return replace(self, knobs={**self.knobs, **knob})


def torch_job(scenario, case, knobs=None, **settings):
    """The function `case` of tests/scenarios/SCENARIO.py, which ends with knobs.run_case."""

    def start(folder, knobs, settings):
        arguments = (f"{name}={json.dumps(value)}" for name, value in knobs.items())
        return run_forked(folder, scenario, case, *arguments, **settings)

    return Job(start, knobs or {}, settings)


def steps_job(steps, knobs=None, **settings):
    """A program without PyTorch: `steps(**knobs)` gives the arguments of tests/programs/steps.c."""

    def start(folder, knobs, settings):
        return run_steps(folder, f"strict {steps(**knobs)}", **settings)

    return Job(start, knobs or {}, settings)


@contextlib.contextmanager
def holding(folder, steps, **settings):
    """Another process, which has taken these steps and waits. Gives its pid."""
    folder.mkdir(parents=True, exist_ok=True)
    with subprocess.Popen(
        [PROGRAMS / "steps", "link", "strict", *steps.split(), "chdir", "wait"],
        cwd=folder,
        env=environment(folder, **settings),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        assert "chdir 0\n" in iter(process.stdout.readline, "")
        try:
            yield process.pid
        finally:
            process.communicate("\n")


@dataclass
class Verdict:
    job: Job
    run: Run

    @functools.cached_property
    def report(self):
        return self.run.report()

    @functools.cached_property
    def brief(self):
        """The report with its lists cut short: the one that a lone process saved, if it did."""
        saved = list(self.run.folder.glob("oomtrace-out/*/report.json"))
        if saved and len(list(saved[0].parent.glob("*.oomtrace"))) == 1:
            return json.loads(saved[0].read_text())
        return self.report

    @property
    def causes(self):
        return [finding["cause"] for finding in self.brief["findings"]]

    @property
    def actions(self):
        return [remedy["action"] for remedy in self.finding()["remedies"]]

    @property
    def cure(self):
        """The first remedy's action and value."""
        return self.remedy()["action"], self.remedy()["value"]

    @property
    def ledger(self):
        return self.brief["processes"][0]["devices"][0]["ledger"]

    def finding(self, cause=None):
        return self.brief["findings"][self.causes.index(cause) if cause else 0]

    def words(self, cause=None):
        finding = self.finding(cause)
        lists = (finding[part] for part in ("evidence", "advice", "will_not_help"))
        return " ".join(sum(lists, [finding["summary"]]))

    def remedy(self, number=0, cause=None):
        return self.finding(cause)["remedies"][number]

    def assert_cured(self, number=0, cause=None):
        """Returns the second run."""
        job = self.job.with_remedy(self.remedy(number, cause))
        return assert_healthy(self.run.folder.with_name(f"cured-{cause}-{number}"), job)


def assert_fits_a_terminal(screen):
    """From its title to the words "Full report: ". A blank line comes before it."""
    assert 1 + len(screen.splitlines()) <= SCREEN_LINES, screen
    assert max(map(len, screen.splitlines())) <= SCREEN_COLUMNS, screen


def assert_screens_fit(run):
    """A run that has saved a report has printed its first screen too."""
    # Another rank's one line may come in the middle of a screen.
    stderr = re.sub(r"^oomtrace: .*\. See /.*\n", "", run.stderr, flags=re.M)
    screens = re.findall(
        r"^oomtrace: (?!about to pin|warning: ).*?^  Full report: ", stderr, re.M | re.S
    )
    assert bool(screens) == any(run.folder.glob("oomtrace-out/*/report.txt")), run.stderr
    for screen in screens:
        assert_fits_a_terminal(screen)


def diagnose(folder, job, root=None):
    run = job.run(folder / "first")
    verdict = Verdict(job, run)
    assert root is None or verdict.causes[:1] == [root], run.text() + run.stderr
    assert_screens_fit(run)
    return verdict


def assert_healthy(folder, job):
    run = job.run(folder)
    assert run.status == 0, run.stderr
    report = run.report()
    assert (report["failures"], report["findings"]) == ([], []), run.text()
    return run


def diagnose_and_cure(folder, job, root):
    verdict = diagnose(folder, job, root)
    verdict.assert_cured()
    return verdict


def detect(cause, path):
    """Runs one rule at a trace's last allocation, where no report would ask it."""
    result = execute([PROGRAMS / "detect", cause, path], None, {})
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)
