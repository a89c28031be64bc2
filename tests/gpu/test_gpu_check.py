"""`make check-gpu` on the simulated card: that it passes, that it can fail, and what it leaves."""

import functools
import json
import os
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest
from fitting import user_environment
from frameworks.other_pythons import library_path, python_of
from gpu import archive, check, schedule
from gpu.checks import CHECKS, driver, frameworks, last, runtime, sharing
from gpu.machine import Check, Machine, NotHereError
from gpu.sabotages import SABOTAGES
from harness import BUILD, FIT, MIB, PROGRAMS, ROOT, TESTS, environment, execute, replay_json

NAMES = [one.name for one in CHECKS]
NEED_PYTORCH = {"the_rank_that_failed_is_found", "a_triton_kernel_is_undisturbed"}
SPILL = "a_spill_into_the_hosts_ram_is_found"
# No stand-in will do for these, so each runs in its framework's environment.
WITH_JAX = {
    "python": python_of("jax-0.12.1"),
    "preload": [str(PROGRAMS / "libjax_machine.so")],
    "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": 1,
}
WITH_REAL_FRAMEWORK = {
    "the_arrays_and_the_failing_step_of_jax_are_seen": WITH_JAX,
    "the_feed_does_not_make_jax_wait": WITH_JAX,
    "the_arrays_and_the_limit_of_cupy_are_seen": {
        "python": python_of("cupy"),
        "LD_LIBRARY_PATH": library_path("cupy"),
    },
}
QUICK = [
    name
    for name in NAMES
    if name not in {*NEED_PYTORCH, *WITH_REAL_FRAMEWORK, SPILL}
    and any(name in vars(module) for module in (driver, runtime, sharing, frameworks, last))
]
H100 = {"SIMGPU_CARDS_MIB": "81079,81079", "SIMGPU_SLACK_MIB": 70, "SIMGPU_ROUNDING": 1}
WSL = {"SIMGPU_CARDS_MIB": 8192, "SIMGPU_SPILL_MIB": 8192, "preload": ["libwsl.so"]}
STAND_INS = {
    "PYTHONPATH": TESTS / "gpu/stand_ins",
    "XLA_STAND_IN": PROGRAMS / "named/xla_cuda_plugin.so",
}


def command_and_environment(
    folder, names, kit=BUILD, preload=(), python=sys.executable, **settings
):
    # No test may depend on how busy the machine is.
    options = ["--seconds", "9999", "--only", *names]
    preload = ["libruntime.so", *preload]
    settings = {"LD_LIBRARY_PATH": BUILD / "sim", "OUT": folder / "out", **settings}
    env = environment(folder, traced=False, preload=preload, **settings)
    return [python, TESTS / "gpu/check.py", kit, *options], env


def results_in(folder):
    (path,) = (folder / "out").iterdir()
    with zipfile.ZipFile(path) as zipped:
        zipped.extractall(folder / "unpacked")
    return json.loads((folder / "unpacked/results.json").read_text())


def check_gpu(folder, names, **settings):
    command, env = command_and_environment(folder, names, **settings)
    result = execute(command, folder, env)
    assert result.stderr == ""
    return result, {one["name"]: one for one in results_in(folder)["checks"]}


def assert_all_pass(result, checks, names):
    verdicts = {name: one["verdict"] for name, one in checks.items()}
    assert (result.returncode, verdicts) == (0, dict.fromkeys(names, "ok")), result.stdout


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quick")
    return folder, *check_gpu(folder, QUICK, PATH="/nonexistent", **H100, **STAND_INS)


def test_the_checks_without_pytorch_pass_with_nothing_on_the_path(quick):
    assert_all_pass(*quick[1:], QUICK)


def test_the_archive_has_the_figures_that_the_simulator_was_given(quick):
    folder, result, checks = quick
    results = json.loads((folder / "unpacked/results.json").read_text())
    assert results["simulated"] is True
    assert "SIMULATED" in (folder / "unpacked/summary.txt").read_text()
    assert "no torchvision" in result.stdout
    assert (results["card"]["total"], results["card"]["count"]) == (81079 * MIB, 2)
    assert checks["a_context_costs_what_nvml_says"]["facts"]["fall_in_nvml_free"] == 256 * MIB
    costs = checks["the_drivers_rounding_is_accounted_for"]["facts"]["cost_by_size"]
    assert (costs[str(1025 << 10)], costs[str(3 * MIB)]) == (2 * MIB, 4 * MIB)
    slack = checks["a_refusal_within_the_drivers_slack_has_a_cause"]["facts"]
    assert 70 * MIB <= slack["free_beyond_the_largest_request"] < 72 * MIB


@pytest.mark.torch
def test_a_workloads_trace_can_be_read_from_the_archive_and_compared_with_a_dry_run(tmp_path):
    assert_all_pass(*check_gpu(tmp_path, ["the_trace_of_a_cnn"]), ["the_trace_of_a_cnn"])
    report = replay_json(tmp_path / "unpacked/the_trace_of_a_cnn/cnn/out")
    assert report["failure"]["stack"][0]["function"] == "take"
    assert report["processes"][0]["devices"][0]["roles"]["parameter"]["count"] > 20

    (zipped,) = (tmp_path / "out").iterdir()
    command = [sys.executable, TESTS / "gpu/compare_fit.py", FIT, zipped]
    result = execute(command, tmp_path, user_environment(tmp_path))
    assert (result.returncode, result.stderr) == (0, "")
    assert "SIMULATED" in result.stdout
    rows = [line.split() for line in result.stdout.splitlines() if line.startswith("cnn, ")]
    assert [(row[1], row[-1]) for row in rows] == [("allocated", "+0.00%"), ("reserved", "+0.00%")]


def test_under_wsl_the_card_is_not_filled_and_a_spill_is_found(tmp_path):
    result, checks = check_gpu(tmp_path, [SPILL, "slack", "a_failure_in_cupy"], **WSL)
    assert result.returncode == 0
    assert [(one["verdict"], one["detail"]) for one in checks.values()] == [
        ("not here", "filling this card would go on into the host's RAM"),
        ("ok", ""),
        ("not here", "this Python has no cupy"),
    ]


@pytest.mark.parametrize(
    ("pids", "context", "neighbour"),
    [
        ("host", "ok", "NVML lists it"),
        ("container", "ok", "NVML lists it"),
        ("container-unsized", "not here", "by inference"),
    ],
)
def test_in_a_container_as_much_is_checked_as_nvml_tells(tmp_path, pids, context, neighbour):
    container = {"preload": ["libhost.so"], "SIMHOST_CONTAINER": 1, "SIMGPU_PIDS": pids}
    result, checks = check_gpu(tmp_path, ["a_context", "a_neighbour"], **container)
    assert result.returncode == 0, result.stdout
    assert checks["a_context_costs_what_nvml_says"]["verdict"] == context
    assert checks["a_neighbour_is_blamed"]["detail"].startswith(neighbour)


@pytest.mark.parametrize(
    ("arguments", "settings", "complaint"),
    [
        ([BUILD], {"CUDA_VISIBLE_DEVICES": -1}, "CUDA error 100 in cuInit"),
        ([ROOT / "docs"], {}, "run `make gpu-kit`"),
        ([BUILD, "--only", "nothing_at_all"], {}, "no such check"),
        ([BUILD, "--into", "/dev/null/out"], {}, "cannot write in /dev/null/out"),
        ([BUILD], {"PYTHONOPTIMIZE": 1}, "the checks are assertions"),
    ],
)
def test_what_prevents_a_run_is_named(tmp_path, arguments, settings, complaint):
    env = environment(tmp_path, traced=False, OUT=tmp_path, **settings)
    result = execute([sys.executable, TESTS / "gpu/check.py", *arguments], tmp_path, env)
    assert result.returncode != 0
    assert complaint in result.stderr
    assert list(tmp_path.iterdir()) == []


def machine_in(folder, **card):
    card = {"name": "Simulated GPU", "simulated": True, **card}
    return Machine(BUILD, folder, {"torch": None}, card)


@pytest.mark.parametrize(
    ("card", "reason"),
    [
        ({"integrated": 1}, "the host's RAM"),
        ({"free": 12000 * MIB}, "others are using the card"),
        ({"exclusive": 3}, "one process at a time"),
    ],
)
def test_a_card_that_is_not_ours_to_fill_or_share_is_left_alone(tmp_path, card, reason):
    idle = {"wsl": False, "integrated": 0, "exclusive": 0, "total": 16 << 30, "free": 15 << 30}
    with pytest.raises(NotHereError, match=reason):
        sharing.a_neighbour_is_blamed.run(machine_in(tmp_path, **idle | card))


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


def crashes(machine):
    machine.keep(job=machine.start("sleeper", "/bin/sleep", "1000", traced=False).process.pid)
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_hang_or_a_crash_costs_only_its_own_check_and_leaves_no_job(tmp_path):
    machine = machine_in(tmp_path)
    hung = schedule.attempt(Check("hangs", lambda _: signal.pause(), 1), machine, 0.4)
    assert (hung.verdict, hung.detail) == ("FAILED", "it was stopped after 0 s")
    runs = {"crashes": crashes, "raises": lambda _: 1 / 0, "passes": lambda _: "well"}
    checks = [Check(name, run, 1) for name, run in runs.items()]
    results = list(schedule.run_all(checks, machine, time.monotonic() + 9999))
    assert [(one.verdict, one.detail.partition("\n")[0]) for one in results] == [
        ("FAILED", "it crashed, with status -9"),
        ("FAILED", "ZeroDivisionError: division by zero"),
        ("ok", "well"),
    ]
    while not has_ended(results[0].facts["job"]):
        time.sleep(0.01)


def limits_if(hangs):
    """Each check's limit, where those that do not hang take their share."""
    left, limits = check.SECONDS, []
    for index, one in enumerate(CHECKS):
        later_shares = sum(later.share for later in CHECKS[index + 1 :])
        limits.append(schedule.time_limit(one.share, later_shares, left))
        left -= limits[-1] if one in hangs else min(one.share * 0.75, limits[-1])
    assert left >= 0
    return limits


def test_hangs_take_neither_the_others_time_nor_more_than_eight_minutes():
    for hung in CHECKS:
        for one, limit in zip(CHECKS, limits_if([hung]), strict=True):
            assert limit >= 0.75 * one.share
    assert sum(limits_if(CHECKS)) + check.ARCHIVE_SECONDS < 8 * 60 - 10


# The second check never ends by itself, so the signal always finds it running.
WITH_A_CHECK_THAT_WAITS = f"""
import signal, sys
sys.path.insert(0, {str(TESTS)!r})
from gpu import check
from gpu.machine import Check

def waits(_):
    print("waiting", flush=True)
    signal.pause()

runs = dict(first=lambda _: "", waits=waits, last=lambda _: "")
check.CHECKS = [Check(name, run, 1) for name, run in runs.items()]
sys.exit(check.main())
"""


def test_a_run_that_is_told_to_stop_still_leaves_its_archive(tmp_path):
    (python, _, *arguments), env = command_and_environment(tmp_path, ["first", "waits", "last"])
    command = [python, "-c", WITH_A_CHECK_THAT_WAITS, *arguments]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        assert "waiting\n" in process.stdout
        process.terminate()
        assert process.wait() == 1
    assert [one["verdict"] for one in results_in(tmp_path)["checks"]] == ["ok", *["NOT RUN"] * 2]


def test_the_archive_keeps_to_its_size_and_the_workloads_come_first(tmp_path):
    verdicts = {"passed": "ok", "failed": "FAILED", "the_trace_of_it": "ok"}
    for name in verdicts:
        (tmp_path / name / "job").mkdir(parents=True)
        (tmp_path / name / "job/trace").write_bytes(os.urandom(7 * MIB))
    results = [schedule.Result(name, verdict, "") for name, verdict in verdicts.items()]
    path = archive.write(tmp_path, machine_in(tmp_path), results, "", seconds=9999)
    assert path.stat().st_size < 16 * MIB
    with zipfile.ZipFile(path) as zipped:
        assert {"failed/job/trace", "the_trace_of_it/job/trace"} < set(zipped.namelist())
        assert zipped.read("left-out.txt") == b"passed/job/trace\n"


def test_each_check_has_a_sabotage_that_still_applies():
    assert list(SABOTAGES) == NAMES
    for sabotage in {sabotage for sabotage, _ in SABOTAGES.values()}:
        assert any(sabotage.changes(ROOT)), sabotage


@pytest.fixture(scope="module")
def build_with(tmp_path_factory):
    return functools.cache(lambda fault: fault.build_in(tmp_path_factory.mktemp("sabotaged")))


IN_CI = {"a_refusal_leaves_a_graph_capture_intact", "a_neighbour_is_blamed"}


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.long] * (name not in IN_CI)) for name in NAMES]
)
def test_a_check_fails_against_its_sabotage(tmp_path, build_with, name):
    sabotage, complaint = SABOTAGES[name]
    card = WSL if name == SPILL else H100
    frameworks = WITH_REAL_FRAMEWORK.get(name, STAND_INS)
    result, checks = check_gpu(tmp_path, [name], kit=build_with(sabotage), **card, **frameworks)
    assert (result.returncode, checks[name]["verdict"]) == (1, "FAILED")
    assert complaint in checks[name]["detail"]


@pytest.mark.long
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("mib", [15948, 81079, 143156])
def test_every_check_passes_on_cards_of_each_size(tmp_path, mib):
    names = [name for name in NAMES if name not in {*WITH_REAL_FRAMEWORK, SPILL}]
    card = {**H100, "SIMGPU_CARDS_MIB": f"{mib},{mib}"}
    assert_all_pass(*check_gpu(tmp_path, names, **card, **STAND_INS), names)


@pytest.mark.long
@pytest.mark.parametrize("name", WITH_REAL_FRAMEWORK)
def test_a_check_passes_with_the_real_framework(tmp_path, name):
    assert_all_pass(*check_gpu(tmp_path, [name], **H100, **WITH_REAL_FRAMEWORK[name]), [name])
