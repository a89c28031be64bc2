"""What oomtrace-fit makes of one trial."""

import json
import os
import signal
import subprocess
import sys

import pytest
from fitting import answer_to, driver_job, fit, grave_doubts, user_environment
from harness import FIT, GIB, MIB, TESTS, replay, replay_json, squeezed

CARD = ["--gpu", "1000MiB"]
FOR_EVER = "sleep=1000"


def note(kind, **fields):
    return "note=" + json.dumps({"kind": kind, **fields})


@pytest.mark.parametrize(("size", "verdict"), [(744, "fits"), (745, "does-not-fit")])
def test_the_need_is_the_peak_and_the_context(tmp_path, size, verdict):
    answer = answer_to(tmp_path, *CARD, *driver_job("take=500", "free", f"take={size}"))
    assert (answer["verdict"], answer["needs"]) == (verdict, (size + 256) * MIB)
    assert answer["peak"]["parts"] == {"unknown": size * MIB, "context": 256 * MIB}
    assert (answer["capacity"], answer["best"], len(answer["trials"])) == (1000 * MIB, None, 1)


def test_it_runs_on_past_the_card_and_names_one_that_would_do(tmp_path):
    job = driver_job("describe", "take=20000", "take=15000")
    result = fit(tmp_path, "--gpu", "t4", *job)
    assert result.returncode == 3
    assert result.stdout.startswith("1 x Tesla T4, 14909 MiB\n")
    assert "oomtrace: it does not fit a T4 (14.56 GiB): it needs 34.31 GiB\n" in result.stdout
    assert "is the A100 40GB (39.39 GiB); --gpu a100-40 checks it." in squeezed(result.stdout)
    assert answer_to(tmp_path, "--gpu", "a100-40", *job)["verdict"] == "fits"
    assert answer_to(tmp_path, "--gpu", "v100-32", *job)["verdict"] == "does-not-fit"


def test_under_a_hard_limit_the_need_is_only_a_floor(tmp_path):
    job = driver_job("take=500", "take=500", "take=500")
    answer = answer_to(tmp_path, *CARD, "--hard-limit", *job)
    assert (answer["verdict"], answer["needs"]) == ("does-not-fit", 1256 * MIB)
    assert (answer["needs_is_whole"], answer["smallest_gpu"]) == (False, None)


def test_processes_that_share_a_card_count_together_only_while_both_live(tmp_path):
    job = driver_job("take=100", "child=take=300", "child=take=200", "child=sleep=0")
    answer = answer_to(tmp_path, *CARD, *job, SIMGPU_CONTEXT_MIB=260)
    assert (answer["verdict"], answer["needs"]) == ("fits", (100 + 300 + 2 * 260) * MIB)
    assert grave_doubts(answer_to(tmp_path, *CARD, *job)) == ["card"]
    answer = answer_to(tmp_path, *CARD, *driver_job("take=600", "child=sleep=0"))
    assert (answer["verdict"], answer["needs"]) == ("does-not-fit", (600 + 2 * 256) * MIB)


def test_processes_that_may_or_may_not_peak_together_cannot_be_told(tmp_path):
    answer = answer_to(tmp_path, *CARD, *driver_job("take=400", "free", "child=take=400"))
    assert (answer["verdict"], grave_doubts(answer)) == ("cannot-tell", ["allocator"])


@pytest.mark.parametrize(
    "script",
    [
        "{job} take=9 leave=1/0 2>&1 | tee log",
        "({job} take=9 describe sleep=1000 &) | head -n 1",
        "{job} take=9 progress sleep=1000; {job} take=9000",
    ],
)
def test_a_script_does_not_hide_that_its_job_was_unfinished(tmp_path, script):
    script = script.format(job=" ".join(map(str, driver_job()[1:])))
    answer = answer_to(tmp_path, *CARD, "sh", "-c", script)
    assert (answer["verdict"], grave_doubts(answer)) == ("cannot-tell", ["unfinished"])


def test_a_context_that_is_given_holds_for_the_smallest_card_too(tmp_path):
    answer = answer_to(tmp_path, "--gpu", "t4", *driver_job("take=14000"), SIMGPU_CONTEXT_MIB=2000)
    assert (answer["verdict"], answer["smallest_gpu"]) == ("does-not-fit", "4080")


def test_of_several_cards_the_fullest_decides(tmp_path):
    job = driver_job("describe", "take=600", "enter=1", "take=700")
    result = fit(tmp_path, "--gpu", "2 x 1000M", *job, CUDA_VISIBLE_DEVICES=5)
    assert (result.returncode, result.stdout[:4]) == (0, "2 x ")
    assert "956.00 MiB on the fullest card, GPU 1" in result.stdout


def test_a_settled_job_is_stopped_and_says_what_it_saw(tmp_path):
    result = fit(tmp_path, *CARD, *driver_job("progress=Not yet.", "take=9", "progress", FOR_EVER))
    assert result.returncode == 0
    for words in "2 training steps", "It never reached evaluation.", "peak, in training step 2":
        assert words in squeezed(result.stdout)


def test_a_job_that_runs_out_of_time_never_fits(tmp_path):
    answer = answer_to(tmp_path, *CARD, "--time", "1.5 s", *driver_job("take=100", FOR_EVER))
    assert (answer["verdict"], answer["needs_is_whole"]) == ("cannot-tell", False)
    assert "unsettled" in grave_doubts(answer)
    assert "--time" in answer["ending"]


def test_one_settled_process_does_not_stop_another(tmp_path):
    steps = ["progress=Not yet.", "child=take=1,progress,sleep=1.5", "take=800"]
    assert answer_to(tmp_path, *CARD, *driver_job("take=100", *steps))["verdict"] == "does-not-fit"


@pytest.mark.parametrize(
    ("doubts", "grave"),
    [
        ([{"bytes": 400 * MIB}], []),
        ([{"bytes": 400 * MIB}, {"bytes": 400 * MIB}], []),
        ([{"bytes": 400 * MIB}, {"bytes": 400 * MIB, "line": 8}], ["guesses"]),
        ([{"grave": True}], ["guess"]),
    ],
)
def test_enough_doubt_means_cannot_tell(tmp_path, doubts, grave):
    guess = {"text": "A guess.", "file": "/a/b.py", "line": 7, "grave": False}
    steps = [note("doubt", **{**guess, **doubt}) for doubt in doubts]
    answer = answer_to(tmp_path, *CARD, *driver_job("take=100", *steps))
    assert (answer["verdict"], grave_doubts(answer)) == ("cannot-tell" if grave else "fits", grave)
    assert ("/a/b.py", 7) in {(doubt["file"], doubt["line"]) for doubt in answer["doubts"]}


def test_a_program_that_leaves_the_card_alone_does_not_fit_for_that(tmp_path):
    answer = answer_to(tmp_path, *CARD, "true")
    assert (answer["verdict"], grave_doubts(answer)) == ("cannot-tell", ["no-gpu"])
    assert (answer["needs"], answer["run"]) == (None, None)
    assert [path.name for path in (tmp_path / "oomtrace-out").iterdir()] == [".gitignore"]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (["leave=7"], "The program failed, with exit status 7."),
        ([note("unsupported", text="It calls cuFoo."), FOR_EVER], "It calls cuFoo."),
    ],
)
def test_a_failure_is_no_answer_unless_the_card_was_outgrown_first(tmp_path, steps, message):
    result = fit(tmp_path, *CARD, *driver_job("take=100", *steps))
    assert (result.returncode, result.stdout) == (1, "")
    assert f"oomtrace-fit: no answer. {message}\n" in result.stderr
    result = fit(tmp_path, *CARD, *driver_job("take=900", *steps))
    assert result.returncode == 3
    assert "it needs at least 1.13 GiB" in result.stdout


def test_a_missing_command_is_named(tmp_path):
    result = fit(tmp_path, *CARD, "--", "pyhton", "train.py")
    assert (result.returncode, result.stdout) == (1, "")
    assert "pyhton" in result.stderr


def test_the_trace_is_an_ordinary_one_and_every_output_says_that_it_is_simulated(tmp_path):
    run = answer_to(tmp_path, *CARD, *driver_job("take=900"))["run"]
    assert [name for name in os.listdir(run) if name.startswith(".")] == [".gitignore"]
    assert replay(folder=tmp_path).stdout.startswith("oomtrace: (simulated) ")
    report = replay_json(run)
    assert (report["simulated"], report["headroom"][0]["overcommitted"]) == (True, 156 * MIB)
    whatif = json.loads(replay("whatif", "--format", "json", run).stdout)
    assert (whatif["simulated"], whatif["fits"]) == (True, False)
    for command in (
        ["--format", "html"],
        ["whatif"],
        ["diff", "--from", "start", "--to", "end"],
        *(["export", "--to", form] for form in ("perfetto", "snapshot", "folded")),
    ):
        assert replay(*command, "-o", tmp_path / "output", run).returncode == 0
        mark = b"simulated;GPU 0" if "folded" in command else b"Simulated: this is a dry run"
        assert mark in (tmp_path / "output").read_bytes()


def test_a_script_that_replaces_the_paths_stays_on_the_simulated_card(tmp_path):
    program = f"{sys.executable} {TESTS}/programs/driver_job.py take=100"
    script = f"PYTHONPATH=. LD_LIBRARY_PATH=/usr/lib {program}"
    assert answer_to(tmp_path, *CARD, "sh", "-c", script)["needs"] == 356 * MIB


def test_a_launch_script_counts_the_simulated_cards(tmp_path):
    result = fit(tmp_path, "--gpu", "8xH100", "sh", "-c", "nvidia-smi -L | grep -c H100")
    assert result.stdout.startswith("8\n")


def test_an_interruption_gives_what_is_known_and_ends_by_the_signal(tmp_path):
    with subprocess.Popen(
        [FIT, "--gpu", "8G", *driver_job("take=1024", "progress=It grows.", "describe", FOR_EVER)],
        cwd=tmp_path,
        env=user_environment(tmp_path),
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        assert process.stdout.readline() == f"1 x Simulated GPU, {8 * GIB // MIB} MiB\n"
        assert "the run is still going" in replay(folder=tmp_path).stdout
        process.send_signal(signal.SIGINT)
        answer = squeezed(process.stdout.read())
    assert "cannot tell whether it fits a card of 8.00 GiB: what ran needs 1.25 GiB" in answer
    assert "Why It grows." in answer
    assert process.returncode == -signal.SIGINT


def test_the_answer_can_go_to_a_file_and_a_wrong_path_costs_no_run(tmp_path):
    job = driver_job("describe", "take=1")
    result = fit(tmp_path, *CARD, "--format", "json", "-o", "answer", *job)
    assert result.stdout == "1 x Simulated GPU, 1000 MiB\n"
    assert json.loads((tmp_path / "answer").read_text())["verdict"] == "fits"
    result = fit(tmp_path, *CARD, "-o", "no/answer", *job)
    assert (result.returncode, result.stdout) == (1, "")
    result = fit(tmp_path, *CARD, "--quiet", *job)
    assert (result.stdout[:17], result.stderr) == ("oomtrace: it fits", "")
