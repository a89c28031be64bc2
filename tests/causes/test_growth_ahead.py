"""The warning that a traced program prints of a leak, and the report of one that still runs.

The jobs are paced by the clock. A test of when the warning comes gives a look a second or more.
"""

import re
import subprocess
import time

import pytest
from harness import (
    LAUNCHER,
    MIB,
    PROGRAMS,
    Run,
    environment,
    replay,
    run,
    squeezed,
)
from long_jobs import (
    HEALTHY,
    LEAKS,
    SETTINGS,
    WARNING,
    causes_of,
    compactions_of,
    counting_looks,
    looks_in,
    run_job,
    was_warned_in_time,
)

JOBS = PROGRAMS / "long_runs"


def warning_in(job):
    (warning,) = re.findall(rf"^{WARNING}.*?warning off\.$", job.stderr, re.M | re.S)
    return warning


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("rare", "kept.append(take(size))"),
        ("c:on_an_error_path", "CUdeviceptr frame = take(40 * MIB);"),
        ("c:in_own_pool", "from_pool(2 * MIB);"),
    ],
)
def test_a_leak_is_warned_of_once_and_outlasts_compaction(tmp_path, name, line):
    job = run_job(tmp_path, name, seconds=8)
    warning = warning_in(job)
    assert line in warning
    assert job.stderr.index(warning) < job.stderr.index("  Full report: ")
    assert len(warning.splitlines()) <= 10
    assert max(len(row) for row in warning.splitlines() if "oomtrace-replay" not in row) <= 100
    assert job.process()["detail_from"]
    assert causes_of(job)[0] == "growth"


@pytest.mark.parametrize("name", ["cache_with_random_keys", "slow_loading", "c:ring_of_frames"])
def test_a_sample_of_healthy_jobs(tmp_path, name):
    job = run_job(tmp_path, name, seconds=2)
    assert (job.status, "oomtrace" in job.stderr, causes_of(job)) == (0, False, [])


def test_a_full_window_is_no_growth_at_a_failure_after_compaction(tmp_path):
    job = run_job(tmp_path, "window_of_rare_results", "too-much", seconds=1)
    assert job.process()["detail_from"]
    assert (job.status, "growth" in causes_of(job)) == (1, False)


def test_a_running_leak_has_its_time_left_and_no_headroom(tmp_path):
    seconds, env = 20, environment(tmp_path, SIMGPU_CARDS_MIB=4096)
    command = [JOBS, "forgotten_free", "1", str(seconds)]
    with subprocess.Popen(command, cwd=tmp_path, env=env) as process:
        time.sleep(4)
        job = Run(tmp_path, 0, "", "")
        (finding,), text = job.report()["findings"], squeezed(job.text())
        process.kill()
    figures, rate = finding["figures"], 3840 * MIB / seconds
    assert figures["bytes_per_second"] == pytest.approx(rate, rel=0.2)
    assert figures["seconds_left"] == pytest.approx(seconds - figures["kept"] / rate, rel=0.25)
    assert text.startswith("oomtrace: at this rate GPU 0 is full in about ")
    assert "take(4 * MIB);" in text
    assert "headroom" not in text


def test_ranks_under_the_launcher_warn_once_between_them(tmp_path):
    ranks = f"for rank in 0 1 2 3; do RANK=$rank {JOBS} nothing_else 1 8 & done; wait"
    job = run(tmp_path, LAUNCHER, "sh", "-c", ranks, traced=False, **SETTINGS)
    assert re.search(r"\[rank \d, pid", squeezed(warning_in(job)))
    command = re.search(r"oomtrace-replay '(.*)'", warning_in(job))[1]
    assert replay(command).returncode == 0


@pytest.mark.parametrize(
    "setting",
    [{"OOMTRACE_WARN": "0"}, {"OOMTRACE_WARN": " Off "}, {"OOMTRACE_FIT_CARD": "4090"}],
    ids=["0", "off", "dry-run"],
)
def test_no_look_is_taken_when_it_is_off(tmp_path, setting):
    job = run_job(tmp_path, "c:nothing_else", seconds=2.5, **counting_looks(tmp_path), **setting)
    assert (looks_in(tmp_path), "ignoring" in job.stderr) == (0, False)


def test_a_setting_that_is_not_understood_leaves_it_on(tmp_path):
    settings = counting_looks(tmp_path) | {"OOMTRACE_WARN": "never"}
    job = run_job(tmp_path, "c:nothing_else", seconds=2.5, **settings)
    assert job.stderr.count("oomtrace: ignoring OOMTRACE_WARN=never: give on or off") == 1
    assert looks_in(tmp_path) > 0


def test_a_steady_job_causes_no_look(tmp_path):
    job = run_job(tmp_path, "c:steady", seconds=2, **counting_looks(tmp_path))
    assert (job.status, looks_in(tmp_path)) == (0, 0)


@pytest.mark.long
@pytest.mark.timeout(900)
def test_nine_leaks_in_ten_are_warned_of_in_time_and_all_are_growth(tmp_path):
    jobs = {name: run_job(tmp_path / name.replace(":", "_"), name, seconds=5) for name in LEAKS}
    assert [name for name, job in jobs.items() if causes_of(job)[:1] != ["growth"]] == []
    late = [name for name, job in jobs.items() if not was_warned_in_time(job)]
    assert len(late) <= len(jobs) / 10, late
    compacted = [job for job in jobs.values() if compactions_of(job) >= 3]
    assert len(compacted) > len(jobs) / 2


@pytest.mark.long
@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_job_gives_no_warning_and_no_finding(tmp_path, name):
    job = run_job(tmp_path, name, seconds=3)
    assert (job.status, WARNING in job.stderr, causes_of(job)) == (0, False, [])


@pytest.mark.long
@pytest.mark.parametrize("name", ["cache_that_stays_full", "c:ring_of_frames"])
def test_what_is_bounded_is_no_growth_at_a_failure(tmp_path, name):
    job = run_job(tmp_path, name, "too-much", seconds=2)
    assert job.process()["detail_from"]
    assert (job.status, "growth" in causes_of(job)) == (1, False)
