"""oomtrace-fit with llama.cpp."""

import pytest
from fitting import answer_to
from harness import MIB
from llama_runs import RELEASES, Llama, logged_buffers


@pytest.mark.parametrize("release", RELEASES)
def test_the_need_is_the_smallest_card_and_its_parts_are_the_roles(tmp_path, release):
    llama, flags = Llama(tmp_path, release), "-ngl 99 -c 32768"
    answer = answer_to(tmp_path, "--gpu", "1GiB", "--", *llama.command(flags))
    assert answer["verdict"] == "does-not-fit"
    needs = -(-answer["needs"] // MIB)
    assert llama.on(needs).fits(flags)
    assert not llama.on(needs - 1).fits(flags)
    parts = answer["peak"]["parts"]
    logged = logged_buffers(llama.run(flags).stderr)
    assert {role: parts[role] for role in logged} == pytest.approx(logged, abs=0.01 * MIB)
    assert parts["scratch_pool"] > 0


def test_a_search_finds_the_longest_context(tmp_path):
    llama = Llama(tmp_path, cards=1024)
    values = ",".join(str(2048 * number) for number in range(1, 17))
    command = llama.command("-ngl 99 -c {C}")
    best = int(answer_to(tmp_path, "--gpu", "1GiB", "--try", f"C={values}", "--", *command)["best"])
    assert llama.fits(f"-ngl 99 -c {best}")
    assert not llama.fits(f"-ngl 99 -c {best + 2048}")


def test_a_server_is_stopped_once_it_only_waits(tmp_path):
    llama = Llama(tmp_path)
    command = [llama.tool("server"), "-m", llama.file(), "-ngl", "99", "-c", "8192"]
    command += ["--host", f"{tmp_path}/server.sock"]
    answer = answer_to(tmp_path, "--gpu", "2GiB", "--", *command)
    assert answer["verdict"] == "fits"
    assert answer["peak"]["parts"]["kv_cache"] == 256 * MIB
    assert any("as it waited for work" in doubt["text"] for doubt in answer["doubts"])


def test_experts_can_be_on_the_cpu(tmp_path):
    command = Llama(tmp_path, model="experts").command("-ngl 99 -c 4096 --n-cpu-moe 8")
    assert answer_to(tmp_path, "--gpu", "1500MiB", "--", *command)["verdict"] == "fits"


@pytest.mark.parametrize(("flags", "is_doubted"), [("-c 8192", True), ("-c 8192 -ngl 99", False)])
def test_llamas_own_fitting_is_a_doubt(tmp_path, flags, is_doubted):
    answer = answer_to(tmp_path, "--gpu", "2GiB", "--", *Llama(tmp_path).command(flags))
    assert any("sizes itself" in doubt["text"] for doubt in answer["doubts"]) == is_doubted
