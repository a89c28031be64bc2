"""Reads a report's advice as arguments of LLM."""

import json

from diagnosis import assert_screens_fit


def root_of(run, cause):
    """The one failure's root finding, after what every report of vLLM's has to meet."""
    report = run.report()
    assert len(report["failures"]) == 1, run.stderr
    assert sum(line.startswith("oomtrace: ") for line in run.stderr.splitlines()) == 1, run.stderr
    root = report["findings"][0]
    assert root["cause"] == cause, run.stderr
    assert "set_per_process_memory_fraction" not in json.dumps(report["findings"])
    assert "oomtrace-fit" not in run.text()
    assert_screens_fit(run)
    return root


def keywords_of(remedies):
    settings = [remedy["setting"] for remedy in remedies]
    return {s["name"][2:].replace("-", "_"): json.loads(s["value"] or "true") for s in settings}


def first_advice(finding):
    first = finding["remedies"][0]
    plan = [remedy for remedy in finding["remedies"] if remedy["in_plan"]]
    return keywords_of(plan if first["in_plan"] else [first])


def cache_bytes(run):
    (device,) = (d for process in run.report()["processes"] for d in process["devices"])
    return device["roles"]["kv_cache"]["bytes"]
