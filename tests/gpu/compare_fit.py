"""Puts oomtrace-fit's predictions beside what an archive from `make check-gpu` measured."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from gpu.machine import JOBS, MIB, TESTS, installed_packages

WORKLOADS = {
    "the_trace_of_a_transformer": "transformer",
    "the_trace_of_a_cnn": "cnn",
    "the_trace_of_a_compiled_step": "compiled",
    "the_trace_of_generate": "generate",
}
IN_EVERY_CONTEXT = ("context", "kernels", "cuBLAS", "cuDNN")


def listed_card(fit, card):
    """The row of --list-gpus for the archive's card, or None."""
    with tempfile.TemporaryDirectory() as folder:
        command = [fit, "--gpu", card["name"], "--format", "json", "--", "true"]
        named = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    listing = json.loads(subprocess.check_output([fit, "--list-gpus", "--format", "json"]))
    key = json.loads(named)["gpu"] if named else None
    return next((row for row in listing["gpus"] if row["gpu"] == key), None)


def predict(fit, gpu, case, model):
    """Each workload ends by asking for more than any card has, so the limit has to be hard."""
    settings = {"PYTHONPATH": str(TESTS / "scenarios")}
    if model == "Inductor":
        settings["SIMULATE_INDUCTOR"] = "1"
    options = ["--gpu", gpu, "--hard-limit", "--quiet", "--format", "json"]
    with tempfile.TemporaryDirectory() as folder:
        result = subprocess.run(
            [fit, *options, "--", sys.executable, JOBS / "workloads.py", case],
            cwd=folder,
            env={**os.environ, **settings},
            stdout=subprocess.PIPE,
        )
    if result.returncode != 3:
        return {}
    return json.loads(result.stdout)


def print_row(what, measured, predicted):
    figures = f"{'no answer':>13}"
    if predicted is not None:
        figures = f"{predicted / MIB:13.1f} {(predicted - measured) / measured:+8.2%}"
    print(f"{what:34} {measured / MIB:12.1f} {figures}", flush=True)


def compare_card(listed, card, facts):
    print_row("the card's size", card["total"], listed["capacity"])
    costs = [facts.get("what_each_library_costs", {}).get(name) for name in IN_EVERY_CONTEXT]
    outside = sum(cost["outside_pool"] for cost in costs if isinstance(cost, dict))
    if outside:
        print_row("CUDA's own, with its libraries", outside, listed["context"])


def compare(fit, results):
    card, facts = results["card"], {one["name"]: one["facts"] for one in results["checks"]}
    listed = listed_card(fit, card)
    kind = "a SIMULATED card, which says nothing of a real one" if results["simulated"] else "real"
    print(f"The archive's card is {card['name']} ({kind}).")
    if not listed:
        print("It is not listed, so only its size is simulated.")
    for name, here in installed_packages().items():
        if name not in ("jax", "cupy") and here != (there := results["packages"].get(name)):
            print(f"It had {name} {there}, and this Python has {here}, so the jobs may differ.")
    print(f"\n{'':34} {'Measured MiB':>12} {'Predicted MiB':>13} {'Error':>8}")
    if listed:
        compare_card(listed, card, facts)
    answered = []
    for check, case in WORKLOADS.items():
        if "peak" not in (measured := facts.get(check, {})):
            continue
        gpu = listed["gpu"] if listed else str(card["total"])
        answer = predict(fit, gpu, case, measured["model"])
        print_row(f"{case}, allocated", measured["peak"], answer.get("peak_allocated"))
        print_row(f"{case}, reserved", measured["peak_reserved"], answer.get("peak_reserved"))
        answered.append(bool(answer))
    if not answered:
        sys.exit("compare-fit: the archive has no workload that reached its peak")
    return 0 if all(answered) else 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fit", type=Path, help="the oomtrace-fit to run")
    parser.add_argument("archive", help="what `make check-gpu` left")
    options = parser.parse_args()
    try:
        with zipfile.ZipFile(options.archive) as archive:
            results = json.loads(archive.read("results.json"))
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        parser.error(f"'{options.archive}' is no archive from `make check-gpu`: {error}")
    return compare(options.fit.resolve(), results)


if __name__ == "__main__":
    sys.exit(main())
