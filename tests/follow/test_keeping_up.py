"""`watch` keeps up with running programs, and its figures are the report's."""

import json
import os
import shutil
import signal
import struct
import subprocess
import time

import pytest
from built_trace import Ending, Machine
from harness import MIB, REPLAY, replay, replay_json, run_steps, run_torch
from watching import devices_in, eventually, update_of


def assert_agrees(update, report):
    assert len(update["processes"]) == len(report["processes"]) > 0
    for process in report["processes"]:
        (watched,) = (each for each in update["processes"] if each["pid"] == process["pid"])
        for key in ("host", "rank", "phase", "ended", "exit_status", "signal", "partial"):
            assert watched[key] == process[key]
        for seen, device in zip(watched["devices"], process["devices"], strict=True):
            for key in ("ordinal", "name", "uuid", "capacity", "overcommitted", "ledger"):
                assert seen[key] == device[key]
            lines = [{k: v for k, v in line.items() if k != "place"} for line in seen["lines"]]
            assert lines == device["lines"]
            held = device["timeline"]["held"]
            for course, timeline in (
                ("held", held),
                ("in_use", device["timeline"]["tensors"] or held),
            ):
                assert seen[course]["peak"] == timeline["peak"]
                assert seen[course]["peak_time"] == timeline["peak_time"]
                assert max(seen[course]["trend"]["points"]) == timeline["peak"]


def compactions(folder):
    (trace,) = folder.glob("oomtrace-out/*/*.oomtrace")
    with trace.open("rb") as file:
        return struct.unpack_from("<I", file.read(72), 68)[0]


def test_it_agrees_with_the_report_at_every_turn(stage):
    job, stream = stage.puppet(RANK=2), stage.stream()
    for command in (
        "a = malloc(100); b = malloc(30, ('b.py', 7))",
        "free(malloc(900)); free(a)",
        "c = block(64); drop(block(700, offset=0))",
        "oomtrace.oomtrace_v1_phase(b'eval'); drop(c); block(8, ('c.py', 1))",
    ):
        job.do(command)
        assert_agrees(update := stream.fresh(), replay_json(folder=stage.folder))
    (device,) = devices_in(update)
    assert [device["in_use"][key] / MIB for key in ("now", "peak", "recent_peak")] == [8, 764, 764]
    job.end()
    assert_agrees(stream.until(lambda u: u["state"] == "ended"), replay_json(folder=stage.folder))
    assert stream.process.wait() == 0


def test_it_agrees_with_the_report_of_a_pytorch_job(tmp_path):
    (tmp_path / "job.py").write_text(
        "import os, torch\n"
        "model = torch.nn.Linear(2048, 2048).cuda()\n"
        "pinned = torch.empty(1 << 20, pin_memory=True)\n"
        "model(torch.empty(4096, 2048, device='cuda')).sum().backward()\n"
        "os._exit(0)\n"
    )
    run = run_torch(tmp_path, tmp_path / "job")
    assert_agrees(update := update_of(folder=tmp_path), run.report())
    assert update["processes"][0]["pinned"]["held"]["now"] == run.process()["pinned"]["bytes"] > 0
    assert devices_in(update)[0]["lines"][0]["place"].startswith("job.py:")


def test_peaks_and_failures_outlast_compactions(stage):
    job, stream = stage.puppet(OOMTRACE_MAX_SIZE="1M"), stage.stream()
    job.do("kept = block(10); drop(block(1500, offset=0))")
    job.do("for line in range(1, 9): fail(('early.py', line)); free(malloc(1))")
    before = stream.fresh()
    # On a busy machine the recorder may thin the trace instead, which drops no failure.
    while compactions(stage.folder) < 3 or len(replay_json(folder=stage.folder)["failures"]) == 8:
        job.do("churn(10_000)")
        stream.fresh()
    job.end()
    after, report = stream.until(lambda u: u["state"] == "ended"), replay_json(folder=stage.folder)
    assert report["processes"][0]["dropped_failures"] > 0
    assert [f["place"] for f in after["failures"]] == [f"early.py:{n}" for n in range(1, 9)]
    assert after["failure_count"] == before["failure_count"] == 8
    assert devices_in(after)[0]["in_use"]["peak"] == 1510 * MIB
    ending = replay_json("--at", "end", folder=stage.folder)
    assert_agrees(after, ending)
    assert_agrees(late := update_of(folder=stage.folder), ending)
    assert late["failure_count"] == 8


def test_it_waits_for_the_run_and_takes_in_those_that_join(stage):
    stream = stage.stream()
    assert (stream.next()["state"], stream.next()["processes"]) == ("waiting", [])
    first = stage.puppet(RANK=10).do("malloc(10)")
    assert [p["rank"] for p in stream.fresh()["processes"]] == [10]
    second = stage.puppet(RANK=9).do("malloc(20)")
    first.process.kill()
    first.process.wait()
    update = stream.fresh()
    assert [(p["rank"], p["ended"]) for p in update["processes"]] == [
        (9, "running"),
        (10, "unknown"),
    ]
    second.do("fail()")
    (failure,) = stream.fresh()["failures"]
    assert (failure["rank"], failure["bytes"], failure["place"]) == (9, MIB << 20, "job.py:3")


def test_a_filter_is_applied_to_those_that_join(stage):
    stage.puppet(RANK=0).do("malloc(10); fail()")
    stream = stage.stream("--rank", 1)
    assert stream.fresh()["notes"] == ["Nothing matches --rank 1."]
    stage.puppet(RANK=1).do("malloc(20)")
    update = stream.fresh()
    assert [device["held"]["now"] for device in devices_in(update)] == [20 * MIB]
    assert (update["failure_count"], update["notes"]) == (0, [])


def test_it_moves_on_to_the_next_run_and_remembers_the_crash(stage):
    path = stage.folder / "now.json"
    first = stage.puppet(OOMTRACE_RUN="first").do("fail()")
    stage.watch("--format", "json", "-o", path)

    def look():
        return json.loads(path.read_text()) if path.exists() else {"run": None, "unix_time": 0}

    eventually(look, lambda update: update["run"] == "first")
    stage.puppet(OOMTRACE_RUN="second").do("malloc(5)")
    for _ in range(3):
        then = look()["unix_time"]
        assert eventually(look, lambda u, then=then: u["unix_time"] > then)["run"] == "first"
    first.end()
    update = eventually(look, lambda update: update["run"] == "second")
    assert (update["failure_count"], update["failures"][0]["run"]) == (1, "first")
    shutil.rmtree(stage.folder / "oomtrace-out")
    update = eventually(look, lambda update: update["state"] == "waiting")
    assert (update["notes"][0], update["failure_count"]) == ("The run's traces have gone.", 1)


def test_it_reads_the_local_original_of_a_trace_on_a_network_file_system(stage, nfs):
    job, stream = stage.puppet(**nfs).do("malloc(10)"), stage.stream()
    job.do("malloc(20)")
    assert devices_in(stream.fresh())[0]["held"]["now"] == 30 * MIB
    job.end()
    assert stream.until(lambda u: u["state"] == "ended")["processes"][0]["ended"] == "exited"


def test_only_lines_whose_floor_keeps_rising_grow(stage):
    job, stream = stage.puppet(), stage.stream()
    job.do("block(500, ('weights.py', 1)); joined = [block(1, offset=1200)]; turn = [0]")
    job.do(
        "def step(): turn[0] += 1; block(0.25, ('kept.py', 1)); malloc(0.125, ('direct.py', 1)); "
        "work = block(1 + turn[0] * 37 % 400, ('work.py', 1), offset=0); "
        "joined.append(block(turn[0] / 16, ('joined.py', 1), offset=500 + turn[0] % 2 * 300)); "
        "drop(joined.pop(0)); time.sleep(0.02); drop(work)"
    )
    job.do("repeat(step, pause=0)")
    expected = ["kept.py:1", "direct.py:1", "joined.py:1"]
    seen = set()

    def places(update):
        growing = [line["place"] for line in devices_in(update)[0]["growing"]]
        seen.update(growing)
        return growing

    update = stream.until(lambda update: places(update) == expected)
    kept, direct, joined = (line["bytes"] for line in devices_in(update)[0]["growing"])
    assert kept == pytest.approx(4 * joined, abs=MIB) == pytest.approx(2 * direct, abs=MIB)
    assert seen == set(expected)


def test_a_leak_has_its_line_and_its_time_left(stage):
    job, stream = stage.puppet(OOMTRACE_WARN=0), stage.stream()
    job.do("repeat(lambda: (free(malloc(50)), malloc(6, ('leaky.py', 9))))")
    update = stream.until(lambda update: devices_in(update)[0]["leak"])
    (device,) = devices_in(update)
    leak = device["leak"]
    assert leak["place"] == "leaky.py:9"
    assert leak["seconds_left"] * leak["per_second"] == pytest.approx(device["ledger"]["free"], 0.2)
    assert "Leak   about" in replay("watch", "--once", folder=stage.folder).stdout


def test_a_spike_leaves_the_recent_peak_and_stays_in_the_trend(tmp_path):
    machine = Machine(1000)
    job = machine.process()
    job.drop(job.tensor(800))
    machine.clock = job.file.clock = iter(range(10**9, 10**10, 10**6))
    for _ in range(60):
        job.drop(job.tensor(100))
    machine.write(tmp_path)
    in_use = devices_in(update_of(tmp_path))[0]["in_use"]
    assert (in_use["peak"], in_use["recent_peak"]) == (800 * MIB, 100 * MIB)
    points, length = in_use["trend"]["points"], in_use["trend"]["slice"]
    quiet = int(1000 / length) - 1
    assert points == [800 * MIB] + [0] * quiet + [100 * MIB] * (len(points) - 1 - quiet)


def test_growth_is_of_the_last_minutes_of_a_long_run(tmp_path):
    machine = Machine(100_000)
    job = machine.process()
    job.drop(job.tensor(50_000))
    for second in range(0, 3 * 3600, 20):
        machine.clock = job.file.clock = iter(range((second + 1) * 10**6, 10**12))
        job.tensor(2, at="late.py:1" if second > 9600 else "early.py:1")
    machine.write(tmp_path)
    (line,) = devices_in(update_of(tmp_path))[0]["growing"]
    assert line["place"] == "late.py:1"
    assert 300 < line["seconds"] < 1020
    assert line["bytes"] / line["seconds"] == pytest.approx(2 * MIB / 20)


@pytest.mark.parametrize(("silence", "ended"), [(70, "running"), (400, "unknown")])
def test_a_process_on_another_host_runs_until_it_has_long_been_silent(tmp_path, silence, ended):
    machine = Machine(1000)
    job = machine.process()
    job.tensor(100)
    job.end(Ending.NONE)
    machine.write(tmp_path)
    with (tmp_path / "job-101.oomtrace").open("r+b") as file:
        file.seek(24)
        file.write(struct.pack("<Q", time.time_ns() - silence * 10**9))
    assert update_of(tmp_path)["processes"][0]["ended"] == ended


def test_damaged_and_foreign_files_are_named_and_the_rest_is_shown(stage):
    stage.puppet().do("malloc(10)")
    machine = Machine(1000)
    machine.process().malloc(5)
    machine.process().end(Ending.KILLED, signal.SIGKILL)
    folder = stage.folder / "oomtrace-out/run"
    machine.write(folder)
    (folder / "notes.oomtrace").write_text("These are some notes of the user's, and no trace." * 3)
    stream = stage.stream()
    assert len(stream.fresh()["processes"]) == 3
    os.truncate(folder / "job-101.oomtrace", (folder / "job-101.oomtrace").stat().st_size - 3)
    os.truncate(folder / "job-102.oomtrace", 0)
    notes = stream.fresh()["notes"]
    assert sorted(note.rpartition(": ")[2] for note in notes) == [
        "later memory and failures are missing.",
        "not an oomtrace trace",
        "the file is empty",
    ]


def test_a_process_that_two_paths_lead_to_counts_once(tmp_path):
    trace = run_steps(tmp_path, "alloc:100 alloc:99999 exit:1").file("*.oomtrace")
    shutil.copy(trace, tmp_path / "copy.oomtrace")
    update = update_of(trace.parent, trace, tmp_path / "copy.oomtrace")
    assert (len(update["processes"]), update["failure_count"]) == (1, 1)


def test_a_pipe_gets_plain_text_and_its_end_ends_the_command(stage):
    stage.puppet().do("malloc(10)")
    watch = stage.start(REPLAY, "watch", "--interval", "1h", env={})
    assert watch.stdout.readline().startswith("oomtrace: running for ")
    watch.stdout.close()
    assert (watch.wait(), watch.stderr.read()) == (0, "")


def test_hundreds_of_ranks_are_summed_up_with_the_odd_one_first(tmp_path):
    machine = Machine(10**6)
    for rank in range(300):
        job = machine.process(RANK=rank)
        job.tensor(100)
        if rank == 217:
            job.refused_tensor(10**6, at="odd.py:4")
    machine.write(tmp_path)
    text = replay("watch", tmp_path).stdout
    assert len(text.splitlines()) < 40
    assert max(map(len, text.splitlines())) <= 100
    assert "rank 217 was refused 976.56 GiB on GPU 0, from odd.py:4" in text
    assert "> rank 217" in text
    assert "rows 1 to 10 of 300" in text


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("--once missing", 1, "missing: No such file or directory"),
        ("--once --rank 7", 2, "nothing matches --rank 7"),
        ("--interval 0", 2, "--interval takes a time of at least 10 ms"),
        ("--interval soon", 2, "not 'soon'"),
        ("--format promethues", 2, "Did you mean prometheus?"),
        ("--at peak", 2, "there is no option --at"),
        ("-o missing/now.prom", 1, "cannot write missing/now.prom: No such file or directory"),
        ("-o oomtrace-out", 1, "cannot write oomtrace-out: Is a directory"),
    ],
)
def test_what_cannot_be_done_is_said(tmp_path, arguments, status, words):
    run_steps(tmp_path, "alloc:1")
    result = replay("watch", *arguments.split(), folder=tmp_path)
    assert (result.returncode, result.stdout) == (status, "")
    assert words in result.stderr


def test_options_may_come_first_and_stdout_may_be_named(tmp_path):
    run_steps(tmp_path, "alloc:1")
    expected = replay("watch", folder=tmp_path).stdout
    assert "GPU 0" in expected
    assert replay("--once", "watch", "--interval= 2 S", folder=tmp_path).stdout == expected
    with (tmp_path / "log").open("w") as log:
        subprocess.run([REPLAY, "watch", "-o", "/dev/stdout"], cwd=tmp_path, stdout=log, check=True)
        assert os.fstat(log.fileno()).st_size == len(expected.encode())
