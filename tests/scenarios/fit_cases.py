"""Runs each case of a scenario in a process of its own, as oomtrace-fit would, but impatiently."""

import collections
import json
import os
import sys
import traceback
from pathlib import Path

import torch
from oomtrace_fit.stages import feeds, hooks, pace
from oomtrace_fit.stages.progress import progress

MARK = 300 << 20
MOST_STEPS = 35

events = collections.Counter()


def note(event):
    events[event] += 1


def mark(event):
    """Something that a trial must not miss."""
    note(event)
    torch.empty(MARK, dtype=torch.uint8, device="cuda")


def end(outcome):
    result = {"outcome": outcome, "events": events, "peak": torch.cuda.max_memory_allocated()}
    Path("result.json").write_text(json.dumps(result))
    os._exit(0)


def end_of_step():
    """Stands for oomtrace-fit, which kills a process that has settled, or at its time limit."""
    note("step")
    if progress.is_settled or events["step"] >= MOST_STEPS:
        end("settled" if progress.is_settled else "timed out")


def run_case(case):
    outcome = "ended"
    try:
        case()
    except Exception:
        outcome = sys.last_value = traceback.format_exc()
    progress.finish()
    end(outcome)


def run_cases(cases):
    # Every loop is long, and every data set is measured whole, however fast the machine is.
    pace.SOON_SECONDS, feeds.SURVEY_SECONDS = 0, 1000
    hooks.LIBRARIES.add(__name__)
    for case in cases:
        if sys.argv[1:] and case.__name__ not in sys.argv:
            continue
        os.mkdir(case.__name__)
        child = os.fork()
        if child == 0:
            os.chdir(case.__name__)
            Path("notes").touch()
            os.environ["OOMTRACE_FIT_NOTES"] = os.path.abspath("notes")
            torch.manual_seed(0)
            run_case(case)
        os.waitpid(child, 0)
