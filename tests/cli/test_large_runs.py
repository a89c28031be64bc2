"""A run that is too large to read while a failing process waits, or to list rank by rank."""

import json
import os
import struct
import subprocess
import sys

import pytest
from built_trace import Ending, Machine
from harness import (
    LAUNCHER,
    MIB,
    PROGRAMS,
    environment,
    replay,
    replay_json,
    run,
    run_steps,
    squeezed,
)

LENGTH_AT, PID_AT = 16, 48  # in a trace's header
UNKNOWN_RECORD = 126


def lengthen(trace, mib):
    """With one record that readers skip, which takes no room on the disk."""
    with trace.open("r+b") as file:
        (length,) = struct.unpack_from("<Q", file.read(PID_AT), LENGTH_AT)
        size = mib * MIB
        frame = [UNKNOWN_RECORD, 0, *(size >> shift & 0x7F | 0x80 for shift in (0, 7, 14, 21))]
        file.seek(length)
        file.write(bytes([*frame, size >> 28]))
        length = file.tell() + size
        file.truncate(length)
        file.seek(LENGTH_AT)
        file.write(struct.pack("<Q", length))


def add_other_nodes(folder, count=20, mib=100):
    """Returns the run's folder."""
    machine = Machine(8192)
    for rank in range(count):
        machine.process(host=f"node{rank // 8}", RANK=100 + rank).malloc(1)
    run_folder = folder / "oomtrace-out/job"
    run_folder.mkdir(parents=True, exist_ok=True)
    machine.write(run_folder)
    for trace in run_folder.glob("job-*.oomtrace"):
        lengthen(trace, mib)
    return run_folder


@pytest.fixture
def start(tmp_path):
    """Starts a process of the run, and returns once it waits for a line of input."""
    started = []

    def start_one(steps, **settings):
        env = environment(tmp_path, **job(tmp_path), **settings)
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [PROGRAMS / "steps", "link", *steps.split()]
        started.append(subprocess.Popen(command, cwd=tmp_path, env=env, text=True, **pipes))
        started[-1].stdout.readline()
        return started[-1]

    yield start_one
    for process in started:
        process.kill()
        process.communicate()


def job(folder):
    cards = {"SIMGPU_STATE": folder / "cards", "SIMGPU_CARDS_MIB": "8192,8192"}
    return {"OOMTRACE_RUN": "job", **cards}


def saved(folder):
    return json.loads((folder / "report.json").read_text())


def test_other_nodes_are_counted_and_not_read(tmp_path):
    folder = add_other_nodes(tmp_path)
    result = run_steps(tmp_path, "alloc:9000 exit:1", **job(tmp_path))
    assert "Asked for 8.79 GiB" in result.stderr
    assert "Left out: 20 processes, not on this card at the time" in result.stderr
    report = saved(folder)
    assert (len(report["processes"]), report["process_count"]) == (1, 21)
    assert sorted(entry["pid"] for entry in report["left_out"]) == list(range(101, 121))
    whole = replay_json(folder)
    assert (len(whole["processes"]), whole["left_out"]) == (21, [])
    assert whole["findings"] == report["findings"]


def test_a_sibling_on_the_card_is_still_found_to_be_the_cause(tmp_path, start):
    folder = add_other_nodes(tmp_path)
    hog = start("alloc:6000 wait")
    result = run_steps(tmp_path, "alloc:500 alloc:2000 exit:1", **job(tmp_path))
    assert "2 ranks are all on GPU 0, while 1 card that they can see is unused" in result.stderr
    assert hog.pid in [process["pid"] for process in saved(folder)["processes"]]
    assert saved(folder)["findings"] == replay_json(folder)["findings"]


def test_only_neighbours_on_the_card_are_said_to_share_it(tmp_path, start):
    folder = add_other_nodes(tmp_path)
    siblings = [start("alloc:100 wait", CUDA_VISIBLE_DEVICES=card) for card in "00011"]
    for sibling in siblings:
        sibling.kill()
        sibling.wait()
        (trace,) = folder.glob(f"*-{sibling.pid}.oomtrace")
        lengthen(trace, 1100 if siblings.index(sibling) < 3 else 1)
    result = run_steps(tmp_path, "alloc:9000 exit:1", **job(tmp_path))
    assert "of which 2 may share this card" in squeezed(result.stderr)


def test_ranks_that_fail_together_leave_the_reading_to_the_first(tmp_path, start):
    folder = add_other_nodes(tmp_path)
    ranks = [start("alloc:1 wait alloc:9000 exit:1", RANK=rank) for rank in range(3)]
    first, *others = (rank.communicate("\n")[1] for rank in ranks)
    assert "Asked for 8.79 GiB" in first
    for rank, text in zip(ranks[1:], others, strict=True):
        (line,) = text.splitlines()
        assert "refused memory, 8.79 GiB" in line
        assert line.endswith(f"oomtrace-replay --pid {rank.pid} '{folder}'")
    assert saved(folder)["failure"]["pid"] == ranks[0].pid


def test_a_rank_that_failed_first_is_named_and_leads_the_files(tmp_path, start):
    folder = add_other_nodes(tmp_path)
    late = start("alloc:1 wait alloc:9500 exit:1", RANK=1, CUDA_VISIBLE_DEVICES=1)
    run_steps(tmp_path, "alloc:9000 exit:1", RANK=0, **job(tmp_path))
    for stamp in folder.glob(".printed-*"):  # as if it were another host's
        stamp.unlink()
    text = squeezed(late.communicate("\n")[1])
    assert "Asked for 9.28 GiB" in text
    assert "At least 2 of 22 processes failed; before this one, rank 0," in text
    assert saved(folder)["failure"]["bytes"] == 9000 * MIB


@pytest.mark.parametrize(("mib", "read"), [(10, 21), (100, 1)])
def test_the_launcher_prints_first_and_then_saves_what_it_has_time_for(tmp_path, mib, read):
    folder = add_other_nodes(tmp_path, mib=mib)
    command = [LAUNCHER, PROGRAMS / "steps", "link", "alloc:9000", "exit:1"]
    result = run(tmp_path, *command, traced=False, **job(tmp_path))
    assert result.stderr.count("Asked for 8.79 GiB") == result.stderr.count("Full report") == 1
    assert "Left out: 20 processes" in result.stderr
    assert len(saved(folder)["processes"]) == read


PEAK_KIB = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def test_a_clean_exit_touches_no_other_trace_and_saves_its_symbols(tmp_path):
    """A trace that is read has its pages mapped, and the peak of the resident set shows that."""
    run_steps(tmp_path, "alloc:1", **job(tmp_path))
    (trace,) = (tmp_path / "oomtrace-out/job").glob("*.oomtrace")
    records = bytes([UNKNOWN_RECORD, 0, 125, *[0] * 125]) * (200 * MIB // 128)
    with trace.open("r+b") as file:
        file.seek(struct.unpack_from("<Q", file.read(PID_AT), LENGTH_AT)[0])
        file.write(records)
        length = file.tell()
        file.seek(LENGTH_AT)
        file.write(struct.pack("<Q", length))
    del records
    measured = [sys.executable, "-c", PEAK_KIB]
    command = [*measured, LAUNCHER, PROGRAMS / "steps", "link", "alloc:1"]
    result = run(tmp_path, *command, traced=False, **job(tmp_path))
    trace.unlink()
    assert int(result.stdout.split()[-1]) * 1024 < 100 * MIB
    assert len(list(trace.parent.glob("*.symbols"))) == 2


def ranks_of(count, size_of=lambda rank: 1000):
    machine = Machine(*[8192] * 200)
    for rank in range(count):
        process = machine.process(RANK=rank, host=f"node{rank // 8}")
        for line in range(12):
            process.tensor(size_of(rank) / 12, at=f"job.py:{line}", device=rank % 200)
    return machine


def text_of(folder, machine, *arguments):
    machine.processes[0].refused_tensor(9000)
    machine.write(folder)
    return replay(folder, *arguments).stdout


def test_alike_ranks_are_one_entry_and_the_odd_ones_are_shown(tmp_path):
    machine = ranks_of(512, lambda rank: 2400 if rank == 77 else 1200)
    machine.processes[300].end(Ending.KILLED, 11)
    text = text_of(tmp_path, machine)
    assert len(text.splitlines()) < 300
    assert "509 processes, ranks 1-76, 78-299, 301-511: each exited with status 0" in text
    assert "held 2.34 GiB, 1.17 GiB more than any of the first group" in text
    assert "rank 300, pid 401 on node37: was ended by signal 11" in text
    shown = [line.split()[2] for line in text.splitlines() if line.startswith("  Process: ")]
    assert sorted(shown) == ["0,", "1,", "300,", "77,"]
    assert len(replay_json(tmp_path)["processes"]) == 512


def test_ranks_that_all_differ_and_are_all_cut_short_make_a_short_report_too(tmp_path):
    machine = ranks_of(150, lambda rank: 24 + 48 * rank)
    text_of(tmp_path, machine)
    for trace in sorted(tmp_path.glob("*.oomtrace"))[1:]:
        os.truncate(trace, trace.stat().st_size - 3)
    text = replay(tmp_path).stdout
    assert len(text.splitlines()) < 300
    assert "(1 of 149 such notes)" in text


def test_top_0_folds_nothing(tmp_path):
    assert text_of(tmp_path, ranks_of(30), "--top", "0").count("  Process: rank") == 30
