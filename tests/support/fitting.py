"""Runs oomtrace-fit as a user does."""

import json
import os
import sys

from harness import FIT, TESTS, execute

STATUSES = {"fits": 0, "does-not-fit": 3, "cannot-tell": 4}


def user_environment(folder, **settings):
    basics = {"PATH": os.environ["PATH"], "HOME": folder, "LANG": "C.UTF-8", "OMP_NUM_THREADS": 1}
    return {name: str(value) for name, value in {**basics, **settings}.items()}


def driver_job(*steps):
    return ["--", sys.executable, TESTS / "programs/driver_job.py", *steps]


def fit(folder, *arguments, **settings):
    return execute([FIT, *arguments], folder, user_environment(folder, **settings))


def answer_to(folder, *arguments, **settings):
    result = fit(folder, "--format", "json", *arguments, **settings)
    assert result.stdout, result.stderr
    answer = json.loads(result.stdout)
    assert result.returncode == STATUSES[answer["verdict"]], result.stderr
    return answer


def grave_doubts(answer):
    return [doubt["kind"] for doubt in answer["doubts"] if doubt["grave"]]
