"""The recorder changes nothing in llama.cpp, agrees with its log, and raises no false alarm."""

import re
import socket
import subprocess

import pytest
from harness import MIB, Run
from llama_runs import RELEASES, Llama, logged_buffers


def assert_no_alarm(run):
    report = run.report()
    assert (report["findings"], report["failures"]) == ([], [])
    assert "oomtrace" not in run.stderr


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("is_hooked", [True, False], ids=["hooked", "by-stacks"])
@pytest.mark.parametrize(("model", "cards"), [("small", "2048,2048"), ("hybrid", "2048")])
def test_the_roles_equal_llamas_own_log(tmp_path, model, cards, is_hooked, release):
    run = Llama(tmp_path, release, model, cards, is_hooked).run("-ngl 99 -c 8192")
    assert run.status == 0
    assert_no_alarm(run)
    device = run.process("--at", "peak")["devices"][0]
    roles = {name: role["bytes"] for name, role in device["roles"].items() if role["bytes"]}
    # Its last table has what it cannot account for, which here is the context and the scratch pool.
    rest = int(re.search(r"CUDA0 \(.*\) \+ +(\d+) \|", run.stderr)[1])
    assert roles.pop("scratch_pool") == pytest.approx((rest - 256) * MIB, abs=MIB)
    assert roles == pytest.approx(logged_buffers(run.stderr), abs=0.01 * MIB)


@pytest.mark.parametrize("release", RELEASES)
def test_tensors_have_names_types_and_shapes_until_they_are_freed(tmp_path, release):
    run = Llama(tmp_path, release).run("-ngl 99 -c 1024 -ctk q8_0 -ctv q8_0")
    live = {tensor["name"]: tensor for tensor in run.device("--at", "peak")["live"]}
    described = {
        name: (live[name]["role"], live[name]["dtype"], live[name]["shape"])
        for name in ("blk.31.ffn_down.weight", "output_norm.weight", "cache_v_l7")
    }
    assert described == {
        "blk.31.ffn_down.weight": ("parameter", "q4_0", [3584, 1024]),
        "output_norm.weight": ("parameter", "f32", [1024]),
        "cache_v_l7": ("kv_cache", "q8_0", [256, 1024]),
    }
    assert run.device()["live"] == []


@pytest.mark.parametrize("is_hooked", [True, False], ids=["hooked", "by-stacks"])
@pytest.mark.parametrize(
    ("cards", "flags", "settings", "sign"),
    [
        ("1100,1100", "-ngl 99 -c 32768", {}, "retrying without pipeline parallelism"),
        (2048, "-ngl 99 -c 8192 -v", {"SIMGPU_PINNED_MIB": 1}, "of pinned memory"),
        (2048, "", {}, "context size reduced"),
    ],
    ids=["pipeline", "pinned", "fit"],
)
def test_what_llama_recovers_from_is_no_failure(tmp_path, cards, flags, settings, sign, is_hooked):
    run = Llama(tmp_path, cards=cards, is_hooked=is_hooked).run(flags, **settings)
    assert (run.status, sign in run.stderr) == (0, True)
    assert_no_alarm(run)


def log_within(report):
    """llama.cpp's logging thread goes on while the report is printed."""
    lines = report[0].splitlines(keepends=True)
    return "".join(line for line in lines if not line.startswith(("\n", "  ", "oomtrace: ")))


def without_times(text):
    text = re.sub(r"(?ms)\n^oomtrace: .*?^  Full report: [^\n]*\n", log_within, text)
    return re.sub(r"(?m)^.*(\bms\b|seconds|±|_perf_|https?://).*$", "", text)


def command_for(llama, tool):
    flags = "-ngl 99 -c 8192"
    if tool == "completion":
        return llama.command(flags)
    if tool == "bench":
        return [llama.tool(tool), "-m", llama.file(), "-p", "64", "-n", "2", "-r", "1", "-t", "1"]
    one_turn = ["-p", "a", "-n", "2", "--seed", "1", "-st"]
    rest = ["--host", "127.0.0.1", "--port", free_port()] if tool == "server" else one_turn
    return [llama.tool(tool), "-m", llama.file(), "-t", "1", *flags.split(), *rest]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize(
    ("tool", "card"),
    [
        *((tool, card) for tool in ("completion", "cli", "bench") for card in (480, 2048)),
        *((tool, 600) for tool in ("completion", "cli", "server")),
        ("completion", 792),
        ("server", 480),
    ],
)
def test_status_and_output_are_the_same_traced(tmp_path, tool, card, release):
    llama = Llama(tmp_path, release, cards=card)
    command = command_for(llama, tool)
    traced, plain = (llama.execute(command, traced=traced) for traced in (True, False))
    assert (traced.status == 0) == (card == 2048)
    assert ("oomtrace: " in traced.stderr) == (card != 2048)
    assert traced.status == plain.status
    # A thread writes llama.cpp's log, so a crash may cut it short, even within its row of dots.
    logs = [without_times(run.stderr) for run in (traced, plain)]
    if traced.status < 0:
        fewer, more = sorted((set(re.findall(r"\w+", log)) for log in logs), key=len)
        assert fewer - more == set()
    else:
        assert logs[0] == logs[1]
    if tool != "cli":  # which draws a spinner for as long as it loads
        shorter, longer = sorted((without_times(run.stdout) for run in (traced, plain)), key=len)
        # The same thread echoes the prompt.
        assert longer.startswith(shorter) if traced.status < 0 else longer == shorter


@pytest.mark.parametrize("is_hooked", [True, False], ids=["hooked", "by-stacks"])
@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_a_server_that_fills_its_card_and_is_stopped_has_not_failed(tmp_path, ending, is_hooked):
    llama = Llama(tmp_path, cards=4800, is_hooked=is_hooked)
    folder, command = llama.new_folder(), [*command_for(llama, "server"), "-c", "122880"]
    with subprocess.Popen(
        command, cwd=folder, env=llama.environment(folder), stderr=subprocess.PIPE, text=True
    ) as server:
        assert any("all slots are idle" in line for line in server.stderr)
        getattr(server, ending)()
        log = server.stderr.read()
    assert server.returncode == (0 if ending == "terminate" else -9)
    assert_no_alarm(Run(folder, server.returncode, "", log))
