"""Hosts that do what has broken other preloaded tools."""

import resource
import sys

import pytest
from harness import BUILD, MIB, PYTHONS
from hazards.support import HAZARDS, IN_PYTHON, LIBRARY_PATH, compactions, requests_mib, run_hazard

HOST = HAZARDS / "host"


def unharmed(folder, *command, status=0, order=None, **settings):
    """Returns the traced run. `order` is its LD_PRELOAD, where ours does not come first."""
    untraced = run_hazard(folder / "untraced", *command, traced=False, **settings)
    assert (untraced.status, untraced.stderr) == (status, "")
    if order:
        settings["LD_PRELOAD"] = order
    traced = run_hazard(folder / "traced", *command, **settings)
    assert (traced.status, traced.stderr, traced.stdout) == (status, "", untraced.stdout)
    return traced


def live_mib(result):
    return [block["bytes"] // MIB for block in result.device("--at", "end")["live"]]


def test_a_program_finds_the_same_through_both_pseudo_handles(tmp_path):
    traced = unharmed(tmp_path, HAZARDS / "look_ups")
    assert traced.stdout.count("next cuInit libcuda.so.1") == 2
    assert requests_mib(traced) == [1, 2]


def test_a_local_plugin_finds_its_own_dependencies(tmp_path):
    traced = unharmed(tmp_path, HOST, "liblook_ups.so")
    assert traced.stdout.count("cuInit libcuda.so.1") == 4
    # Seen from a plug-in, RTLD_NEXT starts past every preload, so the second may go unrecorded.
    assert requests_mib(traced) in ([1], [1, 2])


@pytest.mark.parametrize("order", [None, "libother_preload.so liboomtrace.so"])
def test_a_second_preload_and_ours_each_see_a_call_once(tmp_path, order):
    traced = unharmed(tmp_path, HAZARDS / "routes", preload=["libother_preload.so"], order=order)
    assert traced.stdout == "saw 1\nsaw 2\n"
    assert requests_mib(traced) == [1, 2, 3]
    assert live_mib(traced) == [3, 2]


@pytest.mark.parametrize("route", ["dlsym", "resolver"])
def test_a_call_through_two_layers_of_driver_is_recorded_once(tmp_path, route):
    traced = unharmed(
        tmp_path,
        HAZARDS / "routes",
        LD_LIBRARY_PATH=f"{HAZARDS / 'thin'}:{LIBRARY_PATH}",
        REAL_DRIVER=BUILD / "sim/libcuda.so.1",
        THIN_ROUTE=route,
    )
    assert requests_mib(traced) == [1, 2, 3]
    assert live_mib(traced) == [3, 2]


def test_a_renamed_libc10_still_gets_its_calls(tmp_path):
    traced = unharmed(tmp_path, HOST, "libc10_cuda_renamed.so", C10_PRINTS=1)
    assert [line.split()[0] for line in traced.stdout.splitlines()] == ["block"] * 3 + ["oom"]
    device = traced.device("--at", "end")
    assert (device["reserved"], device["ledger"]["tensors"]) == (20 * MIB, 5 * MIB)


def test_a_driver_that_moved_many_times_is_still_followed(tmp_path):
    traced = unharmed(tmp_path, HAZARDS / "reloads")
    assert requests_mib(traced) == [1, 2]
    assert traced.device()["name"] == "Simulated GPU"


def test_a_child_forked_beside_allocating_threads_can_use_the_loader(tmp_path):
    assert requests_mib(unharmed(tmp_path, HAZARDS / "forks")) == [1] * 31


def test_cpp_threads_inside_python_unwind(tmp_path):
    traced = unharmed(tmp_path, sys.executable, IN_PYTHON, "endings", status=3)
    assert traced.stdout == "throw unwound\ncaught\nexit unwound\ncancel unwound\n"
    assert requests_mib(traced) == [1, 2, 3, 4]


def test_no_block_is_a_cancellation_point_or_changes_errno(tmp_path):
    traced = unharmed(tmp_path, HAZARDS / "cancelled", 200_000, OOMTRACE_MAX_SIZE="1M")
    assert traced.stdout == "cancelled after 200000\n"
    assert compactions(traced) > 1
    assert live_mib(traced) == [1]


@pytest.mark.parametrize(("size", "warning"), [(0, "not recording"), (MIB, "stopped recording")])
def test_nor_is_a_block_at_which_recording_stops(tmp_path, size, warning):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    traced = run_hazard(tmp_path, HAZARDS / "cancelled", 200_000, preexec_fn=limit)
    assert (traced.status, traced.stdout) == (0, "cancelled after 200000\n")
    assert warning in traced.stderr


def test_errno_is_kept_where_nothing_is_ever_cancelled(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (MIB, MIB))

    command = [HAZARDS / "cancelled", 200_000, "spared"]
    traced = unharmed(tmp_path / "compacted", *command, OOMTRACE_MAX_SIZE="1M")
    stopped = run_hazard(tmp_path, *command, preexec_fn=limit)
    assert traced.stdout == stopped.stdout == "returned after 200000\n"
    assert compactions(traced) > 1
    assert "stopped recording" in stopped.stderr


def test_the_first_cancellation_waits_for_a_record_that_is_under_way(tmp_path):
    for attempt in range(12):
        assert live_mib(unharmed(tmp_path / str(attempt), HAZARDS / "first_cancel")) == [3]


def test_a_signal_handler_cannot_cancel_a_thread_that_has_the_lock(tmp_path):
    assert live_mib(unharmed(tmp_path, HAZARDS / "interrupted")) == [3]


@pytest.mark.parametrize("release", ["3.8", "3.10", "3.11", "3.12", "3.13t", "3.14", "3.14t"])
def test_daemon_threads_can_allocate_while_python_exits(tmp_path, release):
    python = PYTHONS / release / "bin/python"
    for attempt in range(3):
        traced = unharmed(tmp_path / str(attempt), python, IN_PYTHON, "daemons", status=3)
        assert requests_mib(traced)[:5] == [1, 2, 2, 2, 2]
    process = traced.process()
    assert (process["exit_status"], process["partial"]) == (3, False)


def test_files_opened_on_reused_descriptors_stay_intact(tmp_path):
    traced = unharmed(tmp_path, HAZARDS / "descriptors")
    assert {path.read_bytes() for path in traced.folder.glob("file-*")} == {b"intact"}
    assert requests_mib(traced) == [1, 2]
    assert "the program closed libunwind's descriptors" in traced.report()["notes"][0]


def test_a_plugin_loaded_in_anothers_place_gets_its_own_names(tmp_path):
    traced = unharmed(tmp_path, HOST, "libfirst.so", "libsecond.so", preload=["libcuda.so.1"])
    first_address, second_address = traced.stdout.split()
    assert first_address == second_address
    second, first = ([f["function"] for f in block["stack"]] for block in traced.device()["live"])
    assert first[first.index("first") :][:3] == ["first", "main", "main"]
    assert second == ["second" if name == "first" else name for name in first]


@pytest.mark.parametrize(
    ("arguments", "allocations"),
    [([], 0), ([0], 4), ([1], 5)],
    ids=["read at once", "read after the first allocation", "read after a later allocation"],
)
def test_a_failed_dlsym_leaves_its_own_error(tmp_path, arguments, allocations):
    traced = unharmed(tmp_path, HAZARDS / "loader_errors", *arguments)
    assert traced.stdout.count("undefined symbol") == 4
    assert requests_mib(traced) == [1] * allocations + [2]


SHELL_SESSION = """
set -e
export GIT_AUTHOR_DATE='1000000000 +0000' GIT_COMMITTER_DATE='1000000000 +0000'
git init -q -b main work
cd work
seq 1000 | sort -r | awk 'NR % 7 == 0' | sed s/1/one/ | gzip | gzip -d >list
yes | head -1
git add .
git -c user.name=Test -c user.email=test@example.com commit -qm 'Add a list'
git gc -q
"$0"
git log --format='%H %s'
git status --porcelain
find . -name list | xargs cksum
ls /proc/self/fd
grep -E '^Sig(Blk|Ign)' /proc/self/status
exit 3
"""


def test_shell_tools_and_git_behave_as_usual(tmp_path):
    traced = unharmed(tmp_path, "bash", "-c", SHELL_SESSION, HAZARDS / "routes", status=3)
    assert "Add a list" in traced.stdout
    traced.folder /= "work"
    assert requests_mib(traced) == [1, 2, 3]
