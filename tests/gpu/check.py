"""Checks oomtrace on a real driver: check.py BUILD_FOLDER. Needs no network, compiler or pytest.

Exits with 0 only if every check ran and passed. Set OUT to keep the traces in that folder.
"""

import contextlib
import ctypes
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS))

from bench.turns import Worker, ratios, spread, take_turns  # noqa: E402
from oracle import assert_equals_pytorch, assert_ledger_adds_up, share_with_shape  # noqa: E402

MIB = 1 << 20


class NotRunError(Exception):
    pass


def require(*packages):
    for package in packages:
        if not importlib.util.find_spec(package):
            raise NotRunError(f"{sys.executable} has no {package}")


class Machine:
    def __init__(self, build, folder):
        self.build, self.folder, self.last, self.runs = build, folder, folder, 0
        paths = [build / "lib", build / "gpu/lib", *filter(None, [os.getenv("LD_LIBRARY_PATH")])]
        self.environment = {**os.environ, "LD_LIBRARY_PATH": ":".join(map(str, paths))}
        self.driver = ctypes.CDLL("libcuda.so.1")
        context = ctypes.c_void_p()
        status = (
            self.driver.cuInit(0)
            or self.driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
            or self.driver.cuCtxSetCurrent(context)
        )
        if status:
            raise OSError(f"CUDA error {status}")

    def describe(self):
        name, version = ctypes.create_string_buffer(128), ctypes.c_int()
        self.driver.cuDeviceGetName(name, len(name), 0)
        self.driver.cuDriverGetVersion(ctypes.byref(version))
        return f"{name.value.decode()}, driver for CUDA {version.value}"

    @contextlib.contextmanager
    def card_of(self, mib):
        """Fills the card from this process until only `mib` is free."""
        free, total, ballast = ctypes.c_size_t(), ctypes.c_size_t(), ctypes.c_uint64()
        self.driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
        if free.value <= mib * MIB:
            raise NotRunError(f"needs over {mib} MiB free")
        excess = ctypes.c_size_t(free.value - mib * MIB)
        assert self.driver.cuMemAlloc_v2(ctypes.byref(ballast), excess) == 0
        try:
            yield
        finally:
            self.driver.cuMemFree_v2(ballast)

    def new_run(self, traced, **settings):
        """Makes the folder `last`, and returns the environment."""
        self.runs += 1
        self.last = self.folder / f"run-{self.runs}"
        self.last.mkdir()
        preload = "liboomtrace.so " * traced + os.getenv("LD_PRELOAD", "")
        return {**self.environment, "LD_PRELOAD": preload, "OOMTRACE_DIR": "out", **settings}

    def run(self, *command, traced=True, **settings):
        env = self.new_run(traced, **settings)
        result = subprocess.run(
            command, cwd=self.last, env=env, capture_output=True, text=True, timeout=90
        )
        (self.last / "stderr.txt").write_text(result.stderr)
        return result

    def probe(self, name, traced=True):
        result = self.run(self.build / "gpu/probe", name, traced=traced)
        assert result.returncode == 0, result.stderr
        return dict(line.split(" ", 1) for line in result.stdout.splitlines())

    def python(self, script, *arguments, needs=("torch",), **settings):
        require(*needs)
        return self.run(sys.executable, TESTS / script, *arguments, **settings)

    def report(self):
        command = [self.build / "bin/oomtrace-replay", "--format", "json", "--top", "0", "out"]
        report = json.loads(subprocess.check_output(command, cwd=self.last, env=self.environment))
        process = report["processes"][0]
        return report, process["devices"][0], process["pinned"]

    def witness(self):
        return json.loads((self.last / "witness.json").read_text())


def live_mib(*holders):
    return sorted(block["bytes"] // MIB for holder in holders for block in holder["live"])


def the_runtime_hands_out_our_wrappers(machine):
    assert "liboomtrace" in machine.probe("pointers")["entry_point_module"]
    same = machine.probe("pointers", traced=False)["resolver_equals_dlsym"] == "1"
    return f"the resolver's pointers and dlsym's are {'the same' if same else 'different'}"


def each_runtime_call_gives_one_event(machine):
    assert machine.probe("allocations")["status"] == "0"
    sizes = live_mib(*machine.report()[1:])
    calls = ["cudaMalloc", "cudaMallocHost", "cudaHostAlloc", "cudaHostRegister", "cudaMallocAsync"]
    counts = {call: sizes.count(size) for size, call in enumerate(calls, 11)}
    assert all(counts[call] == 1 for call in calls), counts
    return f"events: {counts}; others, from CUDA itself: {len(sizes) - sum(counts.values())}"


def graph_capture_is_undisturbed(machine):
    untraced = machine.probe("capture", traced=False)
    assert machine.probe("capture") == untraced
    return str(untraced)


def a_sticky_error_is_undisturbed(machine):
    untraced = machine.probe("sticky", traced=False)
    assert machine.probe("sticky") == untraced
    return str(untraced)


def what_a_device_reset_frees(machine):
    survivors = machine.probe("reset")
    sizes = live_mib(*machine.report()[1:])
    assert (11 in sizes, 13 in sizes) == tuple(value == "1" for value in survivors.values()), sizes
    return str(survivors)


def a_static_runtime_program_gets_a_report(machine):
    assert "ran out of memory" in machine.run(machine.build / "gpu/probe", "exhaust").stderr
    report, device, _ = machine.report()
    assert (report["failure"]["api"], report["failure"]["bytes"]) == ("cudaMalloc", 512 * MIB)
    assert "exhaust" in [frame["function"] for frame in report["failure"]["stack"]]
    assert_ledger_adds_up(device)


def training(machine, conf):
    with machine.card_of(5000):
        needs = ("torch", "transformers")
        machine.python("scenarios/training.py", needs=needs, PYTORCH_CUDA_ALLOC_CONF=conf)
    device = machine.report()[1]
    assert_equals_pytorch(device, machine.witness())
    assert share_with_shape(device) >= 0.95
    return f"{share_with_shape(device):.1%} of live bytes have a shape"


def blocks_equal_the_snapshot(machine):
    return training(machine, "expandable_segments:False")


def blocks_equal_the_snapshot_with_expandable_segments(machine):
    return training(machine, "expandable_segments:True")


def the_logits_copy_is_named(machine):
    with machine.card_of(22000):
        machine.python("scenarios/logits_copy.py", needs=("torch", "transformers"))
    assert machine.report()[0]["failure"]["shape"] == [3, 4095, 131072]


def a_retry_is_silent_and_a_caught_error_is_not(machine):
    with machine.card_of(7500):
        cured = machine.python("scenarios/small_cases.py", "cured_by_retry")
        caught = machine.python("scenarios/small_cases.py", "caught_in_python")
    assert (cured.returncode, caught.returncode) == (0, 0)
    assert "oomtrace:" not in cured.stderr
    assert "ran out of memory" in caught.stderr.partition("\ncaught\n")[0]


def what_the_libraries_leave_unattributed(machine):
    lines = machine.python("gpu/libraries.py").stdout.splitlines()
    outside = {line.split()[0]: int(line.split()[1]) // MIB for line in lines[-4:]}
    assert "NCCL" in outside
    ledger = machine.report()[1]["ledger"]
    return (
        f"MiB outside the pool after each, this checker's context included: {outside}; "
        f"of the last, {ledger['libraries'] // MIB} seen and {ledger['unattributed'] // MIB} not"
    )


def what_recording_adds_to_a_step(machine, rounds=40):
    """A measurement, with no pass mark."""
    require("torch")
    with contextlib.ExitStack() as stack:
        workers = {}
        for name in ("untraced", "traced"):
            env = machine.new_run(name == "traced")
            workers[name] = stack.enter_context(contextlib.closing(Worker(machine.last, env)))
        for worker in workers.values():
            worker.ask("steps", 5)
        times = take_turns(
            list(workers), lambda name: workers[name].ask("steps_by_the_wall_clock", 3), rounds
        )
    assert list(machine.last.glob("out/*/*.oomtrace"))
    untraced = spread(times["untraced"], " ms", 1000, 1)
    return f"{spread(ratios(times, 'traced'), 'x', digits=3)} of {untraced}"


CHECKS = [
    the_runtime_hands_out_our_wrappers,
    each_runtime_call_gives_one_event,
    graph_capture_is_undisturbed,
    a_sticky_error_is_undisturbed,
    what_a_device_reset_frees,
    a_static_runtime_program_gets_a_report,
    blocks_equal_the_snapshot,
    blocks_equal_the_snapshot_with_expandable_segments,
    the_logits_copy_is_named,
    a_retry_is_silent_and_a_caught_error_is_not,
    what_the_libraries_leave_unattributed,
    what_recording_adds_to_a_step,
]


def attempt(check, machine):
    try:
        return "ok", check(machine)
    except NotRunError as reason:
        return "NOT RUN", str(reason)
    except Exception:
        return "FAILED", f"see {machine.last}\n{traceback.format_exc()}"


def main(build):
    if not (build / "gpu/probe").exists():
        sys.exit(
            f"check-gpu: run `make gpu-kit` on a machine with a network, and copy {build} here"
        )
    folder = Path(tempfile.mkdtemp(prefix="check-gpu-", dir=os.getenv("OUT")))
    try:
        machine = Machine(build, folder)
    except OSError as error:
        folder.rmdir()
        sys.exit(f"check-gpu: no usable NVIDIA GPU: {error}")
    print(f"Checking on: {machine.describe()}", flush=True)
    passed = 0
    for check in CHECKS:
        verdict, detail = attempt(check, machine)
        passed += verdict == "ok"
        print(f"{verdict:8}{check.__name__.replace('_', ' ')}: {detail or 'yes'}", flush=True)
    print(f"{passed} of {len(CHECKS)} checks passed. The traces are in {folder}")
    return passed != len(CHECKS)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
