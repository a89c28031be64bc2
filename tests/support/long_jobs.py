"""Runs the jobs of long_runs.py and long_runs.c, with a trace that is compacted as they go."""

import shutil
import struct

from forked import run_forked
from harness import BUILD, LIBRARY, PROGRAMS, REPLAY, run

WARNING = "oomtrace: warning: "
SETTINGS = {"SIMGPU_CARDS_MIB": 4096, "OOMTRACE_MAX_SIZE": "1M"}

# A name that begins with "c:" is a case of long_runs.c.
LEAKS = [
    "steady",
    "tiny",
    "rare",
    "irregular",
    "among_temporaries",
    "in_bursts",
    "beside_a_large_model",
    "late",
    "in_a_cache_taken_up_front",
    "beside_a_window",
    "after_a_caught_failure",
    "with_a_pause",
    "from_new_threads",
    "losses_with_graphs",
    "hook_that_keeps_outputs",
    "outputs_of_a_model",
    "lengthened_buffer",
    "trainer_with_a_callback",
    "caches_of_each_generation",
    "c:forgotten_free",
    "c:nothing_else",
    "c:on_an_error_path",
    "c:stream_ordered",
    "c:in_own_pool",
]
HEALTHY = [
    "training",
    "training_that_keeps_numbers",
    "varied_lengths",
    "rising_lengths",
    "cache_that_fills",
    "cache_with_random_keys",
    "cache_that_stays_full",
    "window_of_rare_results",
    "results_of_each_epoch",
    "slow_loading",
    "data_moved_to_the_card",
    "data_converted_on_the_card",
    "weights_converted_by_hand",
    "slow_first_pass",
    "decoding_by_hand",
    "server",
    "garbage_that_is_collected",
    "trainer",
    "trainer_with_varied_lengths",
    "trainer_that_evaluates",
    "one_long_generation",
    "many_generations",
    "generation_with_scores",
    "c:steady",
    "c:loading",
    "c:ring_of_frames",
    "small_cache_beside_a_large_model",
]


def run_job(folder, name, *more, seed=1, seconds=4, **settings):
    settings = SETTINGS | settings
    if name.startswith("c:"):
        return run(folder, PROGRAMS / "long_runs", name[2:], seed, seconds, *more, **settings)
    imports = ["transformers.trainer"] * ("trainer" in name or "generation" in name)
    return run_forked(folder, "long_runs", name, seed, seconds, *more, imports=imports, **settings)


def was_warned_in_time(job):
    before, _, _ = job.stderr.partition("nine tenths")
    return WARNING in before


def causes_of(job, *arguments):
    return [finding["cause"] for finding in job.report(*arguments)["findings"]]


def counting_looks(folder):
    """Settings for a copy of the recorder whose analyser notes each task in `folder`/tasks."""
    for part in ("bin", "lib"):
        (folder / part).mkdir(parents=True)
    shutil.copy(LIBRARY, folder / "lib")
    analyser = folder / "bin" / REPLAY.name
    analyser.write_text(f'#!/bin/sh\necho "$1" >>"{folder}/tasks"\nexec "{REPLAY}" "$@"\n')
    analyser.chmod(0o755)
    return {"LD_LIBRARY_PATH": f"{folder / 'lib'}:{BUILD / 'sim'}"}


def looks_in(folder):
    return (folder / "tasks").read_text().split().count("--live-look")


def compactions_of(job):
    """A field of the header in src/trace/format.h."""
    return struct.unpack_from("<I", job.file("*.oomtrace").read_bytes(), 68)[0]
