"""The traced program behaves as it would untraced."""

import os
import re
import resource
import shutil
import subprocess
import sys

import pytest
from harness import LIBRARY, MIB, PROGRAMS, environment, run, run_steps


def assert_same_as_untraced(folder, steps, **settings):
    traced = run_steps(folder, steps, **settings)
    untraced = run_steps(folder, steps, traced=False, **settings)
    assert (traced.status, traced.stdout) == (untraced.status, untraced.stdout)
    return traced


def test_the_library_needs_only_libc():
    dynamic = subprocess.check_output(["readelf", "-d", LIBRARY], text=True)
    needed = set(re.findall(r"Shared library: \[(.*)\]", dynamic))
    assert needed - {"libdl.so.2", "libpthread.so.0"} == {"libc.so.6"}


def test_the_library_exports_only_its_hooks():
    listing = subprocess.check_output(["nm", "-DC", "--defined-only", LIBRARY], text=True)
    exported = {re.split(r"[(\[]", line[19:])[0] for line in listing.splitlines()}
    assert {name for name in exported if not re.fullmatch(r"cu[A-Z]\w+|oomtrace_v1_\w+", name)} == {
        "dlsym",
        "dlclose",
        "pthread_cancel",
        "_exit",
        "_Exit",
        "quick_exit",
        "abort",
        "__assert_fail",
        "__asan_default_options",
        "c10::reportMemoryUsageToProfiler",
        "c10::reportOutOfMemoryToProfiler",
        "at::detail::empty_generic",
        "at::detail::empty_strided_generic",
        "torch::autograd::Engine::execute",
        "torch::autograd::Engine::thread_init",
        "torch::processErrorMsg",
        "torch::get_cpp_stacktraces_enabled",
        "gguf_init_from_file",
        "ggml_backend_alloc_ctx_tensors_from_buft",
        "ggml_backend_alloc_ctx_tensors_from_buft_size",
        "ggml_backend_buft_alloc_buffer",
        "ggml_backend_sched_reserve",
        "ggml_gallocr_reserve_n",
        "ggml_gallocr_reserve_n_size",
        "ggml_cuda_error",
        "llama_context::llama_context",
    }
    assert "cuInit" not in exported


@pytest.mark.parametrize(
    "command",
    [
        ["sh", "-c", "env | grep -v ^LD_PRELOAD | sort; ls -a; exit 3"],
        [sys.executable, "-c", "import torch; print(torch.ones(3).sum()); torch.ones(2).view(3)"],
    ],
)
def test_a_process_without_cuda_leaves_nothing_and_prints_nothing(tmp_path, command):
    assert run(tmp_path, *command) == run(tmp_path, *command, traced=False)
    assert list(tmp_path.iterdir()) == []


def test_errno_and_dlerror_are_left_alone(tmp_path):
    traced = assert_same_as_untraced(tmp_path, "errno:1 errno:9000")
    assert traced.stdout.count("errno 33 dlerror none") == 2


def test_the_analyser_is_not_seen_as_a_child(tmp_path):
    traced = run(tmp_path, sys.executable, "-c", WATCHER, preload=["libruntime.so"])
    assert "Full report" in traced.stderr
    assert traced.stdout == "signals [] children none\n"


WATCHER = """
import os, signal, torch
seen = []
signal.signal(signal.SIGCHLD, lambda *_: seen.append(1))
torch.cuda.init()
seen.clear()
try:
    torch.empty(1 << 40, device="cuda")
except torch.OutOfMemoryError:
    try:
        print(os.waitpid(-1, os.WNOHANG))
    except ChildProcessError:
        print("signals", seen, "children none")
"""


def test_an_unwritable_folder_costs_one_warning(tmp_path):
    (tmp_path / "file").touch()
    traced = assert_same_as_untraced(tmp_path, "alloc:1 alloc:9000 exit:1", OOMTRACE_DIR="file/x")
    warning, failure = traced.stderr.splitlines()
    assert f"{9000 * MIB} bytes of memory on GPU 0 were refused" in failure
    assert "Not a directory" in warning
    assert "OOMTRACE_DIR" in warning


def test_a_file_size_limit_costs_one_warning_and_marks_the_trace(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    traced = assert_same_as_untraced(tmp_path, "alloc:7 churn:5000 exit:4", preexec_fn=limit)
    (warning,) = traced.stderr.splitlines()
    assert "stopped recording" in warning
    assert traced.process()["partial"]
    assert traced.device()["live"][0]["bytes"] == 7 * MIB


def test_a_closed_stderr_pipe_kills_nothing(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    for settings in ({}, {"OOMTRACE_DIR": "/dev/null/x"}):
        command = [PROGRAMS / "steps", "link", "alloc:9000", "exit:5"]
        env = environment(tmp_path, **settings)
        assert subprocess.call(command, cwd=tmp_path, env=env, stderr=writer) == 5
    os.close(writer)
    assert len(list(tmp_path.glob("oomtrace-out/*/report.txt"))) == 1


@pytest.mark.parametrize("analyser", [None, "#!/bin/sh\nkill -KILL $$\n"])
def test_without_a_working_analyser_the_bare_figures_are_printed(tmp_path, analyser):
    for folder in ("lib", "bin"):
        (tmp_path / folder).mkdir()
    shutil.copy(LIBRARY, tmp_path / "lib")
    if analyser:
        (tmp_path / "bin/oomtrace-replay").write_text(analyser)
        (tmp_path / "bin/oomtrace-replay").chmod(0o755)
    result = run_steps(tmp_path, "alloc:9000 exit:1", LD_PRELOAD="lib/liboomtrace.so")
    assert result.status == 1
    assert f"{9000 * MIB} bytes of memory on GPU 0 were refused" in result.stderr
    assert f"oomtrace-replay '{result.file('*.oomtrace')}'" in result.stderr


def test_without_libunwind_the_report_says_so(tmp_path):
    (tmp_path / "libunwind.so.8").write_text("not a library")
    path = f"{tmp_path}:{environment(tmp_path)['LD_LIBRARY_PATH']}"
    traced = assert_same_as_untraced(tmp_path, "errno:9000 exit:1", LD_LIBRARY_PATH=path)
    assert "Native stacks are missing" in traced.stderr


def test_a_forked_child_keeps_its_own_trace(tmp_path):
    report = assert_same_as_untraced(tmp_path, "alloc:10 fork alloc:20").report()
    held = [process["devices"][0]["ledger"]["libraries"] for process in report["processes"]]
    assert held == [10 * MIB, 20 * MIB]


def test_a_file_that_took_the_place_of_a_closed_stderr_is_not_written_to(tmp_path):
    script = FAIL_WITH_A_FILE_OPEN
    run(tmp_path, "sh", "-c", 'exec "$0" -c "$1" 2>&-', sys.executable, script)
    assert (tmp_path / "results").read_text() == "2"
    assert len(list(tmp_path.glob("oomtrace-out/*/report.txt"))) == 1


FAIL_WITH_A_FILE_OPEN = """
import ctypes, os
fd = os.open("results", os.O_WRONLY | os.O_CREAT)
os.set_inheritable(fd, True)
os.write(fd, b"%d" % fd)
driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
driver.cuCtxSetCurrent(context)
exit(driver.cuMemAlloc_v2(ctypes.byref(context), ctypes.c_size_t(1 << 40)))
"""


def test_a_signal_handler_may_exit_and_free_while_the_recorder_is_at_work(tmp_path):
    for microseconds in range(500, 5500, 500):
        assert run_steps(tmp_path, f"alloc:1 exit-from-handler:{microseconds}").status == 0
