"""The metrics pass Prometheus's own parser and linter, and node_exporter's further rules."""

import os
import re
import shutil
import signal
import stat
import subprocess

import pytest
from built_trace import Machine
from harness import GIB, MIB, PYTHONS, ROOT, replay, replay_json
from watching import devices_in, eventually

PROMTOOL = shutil.which("promtool") or PYTHONS.parent / "promtool/promtool"
NAMES = [
    'quote" back\\slash\\n\\',
    "new\nline\r\ttab # HELP {a=b},",
    "\x1b[2J\u202e\u2028\x85",
    "bad \udcff\udcfe bytes",
    "bad \udcfe\udcff bytes",
    "模型 🙂",
    "long" * 60,
]


def checked(text):
    """The samples, by metric and labels. promtool lets duplicates and timestamps pass."""
    result = subprocess.run(
        [PROMTOOL, "check", "metrics"], input=text.encode(), capture_output=True, check=False
    )
    assert (result.returncode, result.stdout + result.stderr) == (0, b"")
    lines = [line for line in text.split("\n")[:-1] if not line.startswith("#")]
    samples = dict(re.fullmatch(r"oomtrace_(\w+\{.*\}) ([\d.]+)", line).groups() for line in lines)
    assert len(samples) == len(lines)
    return {series: float(value) for series, value in samples.items()}


def metrics(*arguments, folder=None):
    result = replay("watch", "--format", "prometheus", *arguments, folder=folder)
    assert (result.returncode, result.stderr) == (0, "")
    return checked(result.stdout)


def values(samples, name, having=""):
    return [
        v for series, v in samples.items() if series.startswith(name + "{") and having in series
    ]


def test_the_checker_can_refuse():
    with pytest.raises(AssertionError):
        checked('# HELP oomtrace_a b\n# TYPE oomtrace_a gauge\noomtrace_a{b="\\x"} 1\n')


def test_any_name_is_safe(stage):
    folder = stage.folder / NAMES[0] / NAMES[1]
    for index, name in enumerate(NAMES):
        job = stage.puppet(RANK=name, SIMGPU_NAME=name, OOMTRACE_DIR=folder, OOMTRACE_RUN=NAMES[2])
        job.do(f"for name in {NAMES!a}: malloc({index + 1}, (name, 1))")
    samples = metrics("--top", "0", folder)
    assert len(values(samples, "card_info")) == len(NAMES)
    assert sum(values(samples, "line_bytes")) == sum(values(samples, "held_bytes")) == 196 * MIB
    assert len(values(samples, "line_bytes", 'line="模型 🙂:1"')) == len(NAMES)
    assert len(values(samples, "line_bytes", r'line="quote\" back\\slash\\n\\:1"')) == len(NAMES)


def test_figures_are_the_reports_and_an_ended_process_holds_nothing(stage):
    job = stage.puppet(RANK=3)
    job.do("block(64, ('a/m.py', 1)); block(32, ('b/m.py', 1)); drop(block(1024, offset=0))")
    job.do("for line in range(1, 50): block(1, ('small.py', line))")
    samples = metrics(folder=stage.folder)
    (device,) = devices_in(replay_json(folder=stage.folder))
    for part, size in device["ledger"].items():
        assert values(samples, "ledger_bytes", f'part="{part}"') == [size] * (size is not None)
    assert sum(values(samples, "ledger_bytes")) == values(samples, "capacity_bytes")[0]
    assert values(samples, "line_bytes") == [96 * MIB, MIB, MIB, MIB]
    assert values(samples, "in_use_recent_peak_bytes", 'rank="3"') == [GIB + 96 * MIB]
    job.do("fail()").end()
    samples = metrics(folder=stage.folder)
    assert values(samples, "ledger_bytes") == values(samples, "held_bytes") == []
    assert values(samples, "in_use_peak_bytes") == [GIB + 96 * MIB]
    assert (values(samples, "process_running"), values(samples, "failures_total")) == ([0], [1])


def test_a_leak_has_its_metrics(stage):
    stage.puppet().do("repeat(lambda: (free(malloc(50)), malloc(6, ('leaky.py', 9))))")
    names = ("leak_time_left_seconds", "leak_bytes_per_second", "line_growth_bytes_per_second")
    eventually(
        lambda: metrics(folder=stage.folder),
        lambda samples: all(values(samples, name, 'line="leaky.py:9"') for name in names),
    )


def test_restarts_make_neither_duplicates_nor_ever_more_series(tmp_path):
    machine = Machine(1000)
    for _ in range(100):
        machine.process().refused_tensor(2000)
    machine.write(tmp_path)
    again = bytearray((tmp_path / "job-200.oomtrace").read_bytes())
    again[28] += 1  # in its time of starting
    (tmp_path / "again.oomtrace").write_bytes(again)
    samples = metrics(tmp_path)
    assert len(values(samples, "process_running")) == 63
    assert values(samples, "failures_total") == [101]


def test_no_run_is_news_too(tmp_path):
    assert values(metrics("--once", tmp_path / "none"), "running_processes") == [0]


def test_the_reference_has_every_metric():
    source = (ROOT / "src/output/watch/prometheus.c").read_text()
    page = (ROOT / "docs/internals/watch.md").read_text()
    names = re.findall(r'X\(\w+, "(\w+)"', source)
    assert names
    assert [name for name in names if f"`{name}`" not in page] == []


def test_the_file_is_always_whole_and_readable_and_alone(stage):
    stage.puppet().do("repeat(lambda: free(malloc(50)))")
    folder = stage.folder / "collector"
    folder.mkdir()
    path = folder / "oomtrace.prom"
    watch = stage.watch("--format", "prometheus", "--interval", "10ms", "-o", path, umask=0o022)
    eventually(path.exists)
    assert stat.S_IMODE(path.stat().st_mode) == 0o644
    first = eventually(path.read_text, lambda text: "held_recent_peak_bytes" in text)
    versions = set()
    while len(versions) < 30:
        with path.open() as file:
            assert file.read().count("# TYPE") >= first.count("# TYPE") - 1  # line_bytes may lack
            versions.add(os.fstat(file.fileno()).st_mtime_ns)
        assert [name for name in os.listdir(folder) if name.endswith(".prom")] == [path.name]
    watch.terminate()
    assert watch.wait() == -signal.SIGTERM
    assert os.listdir(folder) == [path.name]
    checked(path.read_text())


def test_a_link_and_permissions_stay_and_trouble_may_pass(stage):
    folder = stage.folder / "collector"
    folder.mkdir()
    (folder / "real").touch(0o640)
    (folder / "link").symlink_to("real")
    watch = stage.watch("--format", "prometheus", "-o", folder / "link")
    eventually((folder / "real").read_text)
    assert (folder / "link").is_symlink()
    assert stat.S_IMODE((folder / "real").stat().st_mode) == 0o640
    folder.rename(stage.folder / "moved")
    assert "cannot write" in watch.stderr.readline()
    folder.mkdir()
    eventually((folder / "link").exists)
