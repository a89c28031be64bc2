"""Compaction runs beside the program, which neither waits for it nor loses anything to it."""

import collections
import contextlib
import math
import os
import random
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest
from harness import LIBRARY, MIB, PROGRAMS, REPLAY, environment, replay, replay_json, squeezed
from hazards.support import content, records

NATIVE_STACK = 7
KINDS = ["blocks", "shaped", "driver", "mixed"]
SLOTS = 100
STEPS_OF_A_THINNING = 5
ARENA = 64 * MIB + SLOTS * (64 << 10)
# The real analyser, but a compaction does not begin, or does not end, while that file is there.
GATED_ANALYSER = f"""#!/bin/sh
[ "$1" = --live-compact ] || exec "{REPLAY}" "$@"
echo $$ >compactor
while [ -e hold-start ]; do sleep 0.01; done
"{REPLAY}" "$@" || exit
while [ -e hold-end ]; do sleep 0.01; done
"""
Header = collections.namedtuple("Header", "compactions fresh_from loose_from rewrites")


class Shuffling:
    def __init__(self, folder, program):
        self.folder, self.program = folder, program

    def begin(self, line):
        print(line, file=self.program.stdin, flush=True)

    def do(self, line):
        self.begin(line)
        assert self.program.stdout.readline() == "done\n"

    @property
    def trace(self):
        (trace,) = self.folder.glob("oomtrace-out/*/*.oomtrace")
        return trace

    def header(self):
        with self.trace.open("rb") as trace:
            shortenings, fresh_from, loose_from, rewrites = struct.unpack("<68xI3Q", trace.read(96))
        thinnings = math.ceil(rewrites / STEPS_OF_A_THINNING)
        return Header(shortenings - thinnings, fresh_from, loose_from, rewrites)

    def has_second_file(self):
        return any(self.folder.glob("oomtrace-out/*/*.new"))

    def compactor(self):
        path = self.folder / "compactor"
        eventually(lambda: path.exists() and path.read_text())
        return int(path.read_text())

    def shuffle_until(self, condition, command="shuffle 100"):
        eventually(lambda: self.do(command) or condition(), nap=0)

    def ledger(self):
        changing, *sizes = struct.unpack(f"<{1 + SLOTS}Q", (self.folder / "ledger").read_bytes())
        return changing, sizes

    def process(self, *arguments):
        (process,) = replay_json(*arguments, self.trace)["processes"]
        assert not process["partial"]
        return process


@contextlib.contextmanager
def shuffling(folder, kind, seed=1, hold=None, bound="1M"):
    settings = {"OOMTRACE_MAX_SIZE": bound}
    if hold:
        for part in ("lib", "bin"):
            (folder / part).mkdir()
        settings["LD_PRELOAD"] = shutil.copy(LIBRARY, folder / "lib")
        (folder / "bin/oomtrace-replay").write_text(GATED_ANALYSER)
        (folder / "bin/oomtrace-replay").chmod(0o755)
        (folder / f"hold-{hold}").touch()
    command = [PROGRAMS / "shuffling", kind, str(seed), "ledger"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    env = environment(folder, **settings)
    with subprocess.Popen(command, cwd=folder, env=env, **pipes) as program:
        try:
            yield Shuffling(folder, program)
        finally:
            program.kill()


def eventually(condition, nap=0.005):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(nap)


def live_sizes(process):
    """Each has to have its own stack, and any shape or label."""
    live = [block for block in process["devices"][0]["live"] if block["bytes"] != ARENA]
    for block in live:
        functions = {frame["function"] for frame in block["stack"]}
        assert ("take_odd" if block["bytes"] % 2 else "take_even") in functions
        assert block["name"] is None or block["bytes"] % 500 == 0
        assert block["shape"] in (None, [block["bytes"]])
    return sorted(block["bytes"] for block in live)


def assert_is_exact(job):
    assert live_sizes(job.process("--at", "end")) == sorted(job.ledger()[1])
    assert job.trace.stat().st_size <= MIB


@pytest.mark.parametrize("hold", ["start", "end"])
@pytest.mark.parametrize("kind", KINDS)
def test_what_is_recorded_meanwhile_joins_the_compacted_trace(tmp_path, kind, hold):
    with shuffling(tmp_path, kind, hold=hold) as job:
        job.shuffle_until(lambda: job.header().loose_from)
        if hold == "end":
            eventually(job.has_second_file)
        job.do("shuffle 2000")
        assert_is_exact(job)
        (tmp_path / f"hold-{hold}").unlink()
        job.shuffle_until(lambda: time.sleep(0.005) or job.header().compactions, "shuffle 1")
        assert_is_exact(job)
        job.do("shuffle 50")
        assert_is_exact(job)
        assert not job.process()["outran_compaction"]
        assert not job.has_second_file()


@pytest.mark.parametrize(("kind", "count"), [("blocks", 200_000), ("driver", 60_000)])
def test_a_program_that_outruns_it_gives_up_only_freed_blocks_and_says_so(tmp_path, kind, count):
    with shuffling(tmp_path, kind, hold="start") as job:
        job.do(f"shuffle {count}")  # three times the bound
        assert job.header().compactions == 0
        assert_is_exact(job)
        assert job.process()["outran_compaction"]
        assert "some freed blocks was given up" in squeezed(replay(job.trace).stdout)

        (tmp_path / "hold-start").unlink()
        job.shuffle_until(lambda: job.header().compactions > 2)
        assert_is_exact(job)
        assert job.process()["outran_compaction"]


def test_a_peak_and_a_failure_outlast_thinning(tmp_path):
    with shuffling(tmp_path, "blocks", hold="start") as job:
        job.do("shuffle 100000")
        job.do("spike")
        at_peak = sum(job.ledger()[1]) + 64 * MIB
        job.do("shuffle 100000")
        job.do("refuse")
        at_failure = sorted(job.ledger()[1])
        job.do("shuffle 100000")
        assert job.header().compactions == 0
        assert live_sizes(job.process()) == at_failure
        peak = job.process("--at", "peak")["devices"][0]
        assert sum(block["bytes"] for block in peak["live"]) == at_peak


def test_a_trace_can_be_read_while_it_is_thinned(tmp_path):
    with shuffling(tmp_path, "blocks", hold="start") as job:
        job.do("shuffle 100000")
        job.begin("shuffle 1000000000")
        before = job.header().rewrites
        for _ in range(40):
            assert len(live_sizes(job.process())) in (SLOTS - 1, SLOTS)
        assert job.header().rewrites > before


def test_stacks_keep_their_numbers_until_the_definitions_grow_large(tmp_path):
    for kind, is_renumbered in [("blocks", False), ("shaped", True)]:
        (tmp_path / kind).mkdir()
        with shuffling(tmp_path / kind, kind, hold="start") as job:
            job.shuffle_until(lambda job=job: job.header().loose_from)
            assert bool(job.header().fresh_from) == is_renumbered


def test_a_leak_does_not_keep_a_copy_of_its_stack_from_each_compaction(tmp_path):
    with shuffling(tmp_path, "shaped") as job:
        counts = []
        for _ in range(12):
            job.do("leak")
            before = job.header().compactions
            job.shuffle_until(lambda before=before: job.header().compactions > before)
            counts.append(len(list(records(content(job.trace), NATIVE_STACK))))
    assert max(counts) < 20  # five stacks, in the copies of at most three numberings


def test_it_has_a_low_priority_and_outlasts_the_cancelled_thread_that_began_it(tmp_path):
    with shuffling(tmp_path, "blocks", hold="start") as job:
        job.shuffle_until(lambda: job.header().loose_from, "thread 1000")
        compactor = job.compactor()
        eventually(lambda: os.getpriority(os.PRIO_PROCESS, compactor) >= 10)
        (tmp_path / "hold-start").unlink()
        eventually(job.has_second_file)
        job.shuffle_until(lambda: time.sleep(0.005) or job.header().compactions, "thread 1")
        assert job.compactor() == compactor
        assert_is_exact(job)


@pytest.mark.parametrize("way_out", ["exec", "exit", "kill"])
def test_nothing_of_it_outlasts_the_program(tmp_path, way_out):
    with shuffling(tmp_path, "blocks", hold="end") as job:
        job.shuffle_until(lambda: job.header().loose_from)
        eventually(job.has_second_file)
        compactor = Path(f"/proc/{job.compactor()}")
        if way_out == "exec":
            job.do("exec")
        elif way_out == "exit":
            job.program.stdin.close()
            assert job.program.wait() == 0
        else:
            job.program.kill()
        eventually(lambda: not compactor.exists() and not job.has_second_file())
        assert_is_exact(job)


def children_and_threads(pid):
    tasks = list(Path(f"/proc/{pid}/task").iterdir())
    return [int(child) for child in (tasks[0] / "children").read_text().split()], len(tasks)


@pytest.mark.parametrize("sent", [None, signal.SIGTERM, signal.SIGKILL])
def test_a_program_that_clears_up_its_children_is_soon_rid_of_it(tmp_path, sent):
    with shuffling(tmp_path, "blocks", hold="end") as job:
        job.shuffle_until(lambda: job.header().loose_from)
        eventually(job.has_second_file)
        (supervisor,), _ = children_and_threads(job.program.pid)
        if sent:
            os.kill(supervisor, sent)
            eventually(lambda: not Path(f"/proc/{supervisor}").exists())
        (tmp_path / "hold-end").unlink()
        eventually(lambda: children_and_threads(job.program.pid) == ([], 1))
        job.shuffle_until(lambda: job.header().compactions)
        assert_is_exact(job)


@pytest.mark.parametrize("kills", [100, pytest.param(1000, marks=pytest.mark.long)])
def test_a_kill_at_any_moment_loses_no_call_that_had_returned(tmp_path, kills):
    chance = random.Random(kills)
    met = collections.Counter()
    for seed in range(kills):
        folder = tmp_path / str(seed)
        folder.mkdir()
        hold = "start" if seed % 5 == 0 else None
        with shuffling(folder, chance.choice(KINDS), seed, hold) as job:
            job.do("shuffle 2000")
            if seed % 5 == 1:
                job.shuffle_until(lambda job=job: job.header().compactions)
            job.begin("shuffle 1000000000")
            time.sleep(chance.uniform(0, 0.05))
        process, header = job.process(), job.header()
        changing, sizes = job.ledger()
        found = collections.Counter(live_sizes(process))
        sizes.pop(changing)
        assert collections.Counter(sizes) <= found
        assert found.total() <= SLOTS
        met.update(
            compacted=header.compactions > 0,
            compacting=header.loose_from > 0,
            thinned=process["outran_compaction"],
        )
        shutil.rmtree(folder, ignore_errors=True)
    print(met)
    assert min(met.values()) >= kills // 20
