"""Runs published jobs through oomtrace-fit, and prints the real figures beside its own."""

import argparse
import json
import re
import sys
import tempfile
from pathlib import Path

from ground_truth.records import LADDER, LARGEST_BATCHES, RECORDS, SOURCES, TOP_BATCH
from harness import BUILD, MIB, execute

JOBS = Path(__file__).parent / "jobs"
JOBS_PYTHON = Path(sys.prefix).parent / "jobs/bin/python"


def fit(card, job, *options, python=JOBS_PYTHON):
    """The answer, and what the job printed."""
    script, *arguments = job.split()
    command = [BUILD / "bin/oomtrace-fit", "--gpu", card, "--format", "json", *options, "--"]
    with tempfile.TemporaryDirectory() as folder:
        settings = {"PATH": "/usr/bin:/bin", "HOME": folder, "OMP_NUM_THREADS": "1"}
        result = execute([*command, python, JOBS / script, *arguments], folder, settings)
    if result.returncode not in (0, 3, 4):
        raise RuntimeError(f"{job} failed on the {card}:\n{result.stderr}")
    return json.loads(result.stdout), result.stderr


def predict(record, python=JOBS_PYTHON):
    if "at failure" in record.real:
        _, output = fit(record.card, record.job, "--hard-limit", python=python)
        return {"at failure": int(re.findall(r"allocated at the failure: (\d+)", output)[0])}
    answer, _ = fit(record.card, record.job, python=python)
    return {measure: answer[f"peak_{measure}"] for measure in record.real}


def errors_of(record, predicted):
    return {measure: predicted[measure] / real - 1 for measure, real in record.real.items()}


def ladder_for(card):
    return ",".join(str(batch) for batch in LADDER if batch <= TOP_BATCH[card])


def batches_by_stepping_down(card):
    """As timm does it: one process meets the card's limit, and tries the next batch."""
    job = f"largest_batch.py {ladder_for(card)} {' '.join(LARGEST_BATCHES)}"
    _, output = fit(card, job, "--hard-limit")
    found = dict(re.findall(r"largest batch of (\S+) is (\d+)", output))
    if found.keys() != LARGEST_BATCHES.keys():
        raise RuntimeError(f"{job} ended early on the {card}:\n{output}")
    return {model: int(batch) for model, batch in found.items()}


def batches_by_search(card):
    """As a user does it, with a process for each trial."""
    search = "--try", f"batch={ladder_for(card)}"
    return {
        model: fit(card, f"largest_batch.py {{batch}} {model}", *search)[0]["best"]
        for model in LARGEST_BATCHES
    }


def steps_too_high(model, card, batch):
    return LADDER.index(LARGEST_BATCHES[model][card]) - LADDER.index(batch)


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*titles):
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_peaks(records):
    print_header("Source", "Job", "Card", "Figure", "Real, MiB", "Simulated, MiB", "Error")
    for record in records:
        predicted = predict(record)
        for measure, error in errors_of(record, predicted).items():
            sizes = (f"{each[measure] / MIB:.1f}" for each in (record.real, predicted))
            print_row(record.source, record.title, record.card, measure, *sizes, f"{error:+.2%}")
    print()


def print_batches(find_batches):
    print_header("Source", "Model and pixels", "Card", "Real batch", "Simulated", "Steps off")
    misses = []
    for card in TOP_BATCH:
        for model, batch in find_batches(card).items():
            misses.append(steps_too_high(model, card, batch))
            miss = f"{misses[-1]:+}" if misses[-1] else 0
            print_row("timm", model, card, LARGEST_BATCHES[model][card], batch, miss)
    too_high, too_low = sum(miss > 0 for miss in misses), sum(miss < 0 for miss in misses)
    print(f"\n{misses.count(0)} exact, {too_high} too high and {too_low} too low.\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", choices=SOURCES, action="append", help="run only these")
    parser.add_argument("--search", action="store_true", help="find timm's batches with --try")
    options = parser.parse_args()
    sources = options.source or list(SOURCES)
    if records := [record for record in RECORDS if record.source in sources]:
        print_peaks(records)
    if "timm" in sources:
        print_batches(batches_by_search if options.search else batches_by_stepping_down)
    print("The real figures were measured and published by:")
    for source in sources:
        print(f"  {source:21} {SOURCES[source]}")


if __name__ == "__main__":
    main()
