"""Entries for src/fit/sandbox/journal.c."""

import os


def write(kind: str, stamp: str = "", path: str = "") -> None:
    journal = os.environ.get("OOMTRACE_FIT_JOURNAL")
    if journal:
        with open(journal, "ab", buffering=0) as file:
            file.write(os.fsencode(f"{kind} {stamp} {path}\0"))
