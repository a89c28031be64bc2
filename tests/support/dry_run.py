"""Runs a program as oomtrace-fit's trials do, but with no sandbox and a hard limit."""

import json

from harness import BUILD

STAND_INS = BUILD / "lib/oomtrace/sim"
AGENT = BUILD / "lib/oomtrace/python"


def trial_environment(folder):
    """What to add to harness.environment. The notes go into `folder`."""
    (folder / "notes").touch()
    return {
        "LD_PRELOAD": f"{BUILD / 'lib/liboomtrace.so'} {STAND_INS / 'libruntime.so'}",
        "LD_LIBRARY_PATH": str(STAND_INS),
        "PYTHONPATH": str(AGENT),
        "OOMTRACE_FIT_NOTES": str(folder / "notes"),
    }


def notes_in(folder, kind):
    notes = map(json.loads, (folder / "notes").read_text().splitlines())
    return [note for note in notes if note["kind"] == kind]
