"""A thread that is taken out of the recorder in the middle of an event holds up no other."""

import sys

import pytest
from harness import MIB
from hazards.support import HAZARDS, IN_PYTHON, run_hazard

FIGURES = f"{9000 * MIB} bytes of memory on GPU 0 were refused"


def test_cancelling_at_once_waits_for_the_events_end(tmp_path):
    result = run_hazard(tmp_path, HAZARDS / "abandoned", "cancel")
    assert result.status == 2
    assert "GPU 0 ran out of memory" in result.stderr or FIGURES in result.stderr


@pytest.mark.parametrize(
    ("way", "reason"),
    [
        ("jump", "a signal handler left in the middle of a record"),
        ("thread-exit", "a signal handler left in the middle of a record"),
        ("strand", "a thread was held up in the middle of a record"),
    ],
)
def test_a_handler_that_never_returns_costs_only_the_rest_of_the_trace(tmp_path, way, reason):
    result = run_hazard(tmp_path, HAZARDS / "abandoned", way)
    assert result.status == 2
    stop, failure = result.stderr.splitlines()
    assert reason in stop
    assert FIGURES in failure
    assert result.process()["partial"]


def test_a_thread_that_waits_for_a_slow_disk_is_waited_for(tmp_path):
    command = [sys.executable, IN_PYTHON, "two-threads"]
    result = run_hazard(tmp_path, *command, preload=["libfaults.so"], FAULT="slow-disk")
    assert (tmp_path / "fault").is_symlink()
    assert (result.status, result.stderr, result.process()["partial"]) == (3, "", False)


@pytest.mark.parametrize("where", ["in-a-call", "in-a-block"])
def test_a_thread_that_jumped_out_of_file_work_is_cancellable_and_has_its_failure_printed(
    tmp_path, where
):
    command = [HAZARDS / "abandoned", "jump", where]
    result = run_hazard(tmp_path, *command, preload=["libfaults.so"], FAULT="signal")
    assert result.status == 2
    assert "a signal handler left in the middle of a record" in result.stderr
    assert FIGURES in result.stderr


@pytest.mark.parametrize(
    ("function", "settings"),
    [
        pytest.param("usleep", {}, id="the-wait-for-a-report"),
        pytest.param("pthread_timedjoin_np", {}, id="the-wait-for-names"),
        pytest.param("pthread_mutex_lock", {}, id="a-sample-of-the-card"),
        pytest.param("write", {"OOMTRACE_NAMES": "never"}, id="a-notice"),
    ],
)
def test_a_jump_during_a_failure_leaves_the_thread_as_it_was(tmp_path, function, settings):
    command = [sys.executable, IN_PYTHON, "struck", function]
    result = run_hazard(tmp_path, *command, preload=["libstruck.so"], **settings)
    assert result.status == 3, result.stderr
    assert FIGURES in result.stderr.partition("went on")[0]
