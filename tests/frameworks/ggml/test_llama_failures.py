"""Each way in which llama.cpp runs out of memory gets its cause, and advice that works."""

import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import MIB, PROGRAMS, squeezed
from llama_runs import RELEASES, Llama, installed, other_ways, plan_of, root_of, typed

# The card in MiB, the flags, the cause, and the flag that the plan leads with.
CASES = {
    "weights": (480, "-ngl 99 -c 1024", "weights", "-ngl"),
    "kv-cache": (2048, "-ngl 99 -c 131072", "kv-cache", "-c"),
    "compute-buffer": (3072, "-ngl 99 -c 32768 -ub 2048 -fa off", "compute-buffer", "-fa"),
    "scratch-pool": (792, "-ngl 99 -c 8192", "scratch-pool", "-c"),
    "cache-before-compute": (2600, "-ngl 99 -c 65536", "kv-cache", "-c"),
    "weights-before-cache": (520, "-ngl 99 -c 1024", "weights", "-ngl"),
    "microbatch": (1100, "-ngl 99 -c 8192 -b 8192 -ub 8192", "compute-buffer", "-ub"),
}


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("is_hooked", [True, False], ids=["hooked", "by-stacks"])
@pytest.mark.parametrize("case", CASES)
def test_the_cause_is_named_and_each_piece_of_advice_is_enough(tmp_path, case, is_hooked, release):
    card, flags, cause, first_flag = CASES[case]
    llama = Llama(tmp_path, release, cards=card, is_hooked=is_hooked)
    failed = llama.run(flags)
    report = failed.report()
    (finding,) = report["findings"]
    assert failed.status != 0
    assert finding["cause"] == cause
    assert failed.stderr.count("oomtrace: GPU 0 ran out of memory") == 1
    assert "Names come from" not in failed.stderr
    assert next(iter(plan_of(finding))) == first_flag
    assert llama.fits(f"{flags} {typed(plan_of(finding))}")
    for way in other_ways(finding) if is_hooked else ():
        assert llama.fits(f"{flags} {way}"), way


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize(
    ("case", "tensor"),
    [
        ("weights", "Of 290 tensors refused, the largest is output.weight q4_0[1024, 8000]"),
        (
            "kv-cache",
            "Of 64 tensors refused, the largest is cache_k_l0 f16[256, 131072], 64.00 MiB",
        ),
        ("compute-buffer", "f32[32768, 2048, 8] from MUL_MAT, 2.00 GiB"),
    ],
)
def test_the_refused_tensors_are_named_and_the_size_is_llamas(tmp_path, case, tensor, release):
    card, flags, *_ = CASES[case]
    failed = Llama(tmp_path, release, cards=card).run(flags)
    assert tensor in squeezed(failed.stderr)
    (size,) = re.findall(r"failed to allocate CUDA0 buffer of size (\d+)", failed.stderr)
    assert root_of(failed)["figures"]["bytes"] == int(size)
    screen = failed.stderr[failed.stderr.index("oomtrace: ") : failed.stderr.index("  Full report")]
    assert len(screen.splitlines()) < 24
    assert "PyTorch" not in screen


@pytest.mark.parametrize("is_hooked", [True, False], ids=["hooked", "by-stacks"])
def test_the_report_comes_before_the_crash(tmp_path, is_hooked):
    failed = Llama(tmp_path, cards=480, is_hooked=is_hooked).run("-ngl 99")
    assert failed.status == -signal.SIGSEGV
    assert "the model's weights do not fit" in failed.stderr
    assert ("Of 290 tensors refused" in failed.stderr) == is_hooked


def test_a_release_that_is_not_recognised_is_read_by_its_stacks(tmp_path):
    llama = Llama(tmp_path, cards=2048)
    failed = llama.run("-ngl 99 -c 131072", preload=[str(PROGRAMS / "libwider_tensors.so")])
    assert "does not recognise this llama.cpp" in squeezed(failed.stderr)
    assert "blk.0" not in failed.text()
    assert root_of(failed)["cause"] == "kv-cache"
    assert llama.fits(f"-ngl 99 {typed(plan_of(root_of(failed)))}")


def test_the_check_is_the_command_with_the_plan_applied(tmp_path):
    finding = root_of(Llama(tmp_path, cards=480).run("-ngl 99"))
    assert finding["plan"]["check"].endswith(f"-no-cnv -ngl {plan_of(finding)['-ngl']} -c 4096")


def test_another_process_on_the_card_is_the_cause(tmp_path):
    llama, state = Llama(tmp_path, cards=2048), {"SIMGPU_STATE": tmp_path / "cards"}
    hold = (
        "import ctypes as c, sys; cuda, out = c.CDLL('libcuda.so.1'), c.c_void_p(); cuda.cuInit(0);"
        "cuda.cuDevicePrimaryCtxRetain(c.byref(out), 0); cuda.cuCtxSetCurrent(out);"
        f"print(cuda.cuMemAlloc_v2(c.byref(out), c.c_size_t({1200 * MIB})), flush=True); input()"
    )
    variables = llama.environment(tmp_path, traced=False, **state)
    with subprocess.Popen(
        [sys.executable, "-c", hold], env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        assert other.stdout.readline() == b"0\n"
        failed = llama.run("-ngl 99 -c 8192", **state)
        other.communicate(b"\n")
    assert root_of(failed)["cause"] == "other-process"


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("cards", ["420,2048", "600,2048"], ids=["weights", "cache"])
def test_a_split_that_overloads_one_card_is_mended_by_itself(tmp_path, cards, release):
    llama, flags = Llama(tmp_path, release, cards=cards), "-ngl 99 -c 16384 -ts 3,1"
    plan = plan_of(root_of(llama.run(flags)))
    assert list(plan) == ["-ts"]
    assert llama.fits(f"{flags} {typed(plan)}")


def test_variables_stand_for_flags_and_only_harmless_ones_are_kept(tmp_path):
    llama = Llama(tmp_path, cards=1024, is_hooked=False)
    given = {"LLAMA_ARG_CTX_SIZE": 131072, "LLAMA_ARG_CACHE_TYPE_K": "q8_0"}
    given |= {"LLAMA_ARG_CACHE_TYPE_V": "q8_0", "LLAMA_ARG_N_GPU_LAYERS": 99}
    failed = llama.run("", LLAMA_ARG_ALIAS="hunter", **given)
    finding = root_of(failed)
    assert "for 131072 tokens" in finding["summary"]
    assert not any("-ctk" in way for way in other_ways(finding))
    assert llama.run(typed(plan_of(finding)), **given).status == 0
    assert b"hunter" not in failed.file("*.oomtrace").read_bytes()


def test_a_draft_model_is_moved_to_the_cpu(tmp_path):
    llama = Llama(tmp_path, cards=700)
    command = [llama.tool("speculative-simple"), "-m", llama.file(), "-md", llama.file()]
    command += [
        "-p",
        "a",
        "-n",
        "1",
        "-t",
        "1",
        "-c",
        "1024",
        "-cd",
        "1024",
        "-ngl",
        "99",
        "-ngld",
        "99",
    ]
    finding = root_of(llama.execute(command))
    assert finding["headline"] == "the draft model's weights do not fit"
    assert llama.execute(command + typed(plan_of(finding)).split()).status == 0


@pytest.mark.parametrize("release", RELEASES)
def test_llama_bench_is_advised_in_its_own_flags(tmp_path, release):
    llama = Llama(tmp_path, release, cards=480)
    command = [
        llama.tool("bench"),
        "-m",
        llama.file(),
        "-p",
        "1024",
        "-n",
        "0",
        "-r",
        "1",
        "-t",
        "1",
    ]
    plan = plan_of(root_of(llama.execute(command)))
    assert (set(plan), plan["-fa"]) == ({"-ngl", "-fa"}, "1")
    assert llama.execute(command + typed(plan).split()).status == 0


def embedded(llama, **given):
    script, library = Path(__file__).with_name("embedding_llama.py"), "lib/libllama.so"
    command = [sys.executable, script, installed(llama.release) / library, llama.file()]
    return llama.execute(command + [f"{name}={value}" for name, value in given.items()])


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize(("card", "field"), [(2048, "n_ctx"), (480, "n_gpu_layers")])
def test_a_program_that_embeds_it_is_advised_in_its_fields(tmp_path, card, field, release):
    llama = Llama(tmp_path, release, cards=card)
    failed = embedded(llama, n_ctx=131072)
    assert (failed.status, failed.stdout) == (0, "caught\n")
    assert "oomtrace: GPU 0 ran out of memory" in failed.stderr
    plan = plan_of(root_of(failed))
    assert next(iter(plan)) == field
    assert embedded(llama, **plan).stdout == ""


def test_contexts_that_were_never_freed_are_pointed_out(tmp_path):
    finding = root_of(embedded(Llama(tmp_path, cards=2048), n_ctx=8192, contexts=9))
    assert finding["remedies"][0]["action"] == "drop-model"
    assert "Free the 5 contexts" in finding["advice"][0]


@pytest.mark.parametrize("damage", ["gone", "cut", "noise"])
def test_without_the_models_file_the_cause_stays_and_no_value_is_given(tmp_path, damage):
    llama = Llama(tmp_path, cards=2048)
    failed, path = llama.run("-ngl 99 -c 131072"), llama.file()
    if damage == "gone":
        path.unlink()
    else:
        with path.open("r+b") as file:
            file.seek(24)
            file.truncate() if damage == "cut" else file.write(b"\xff" * 4096)
    finding = root_of(failed)
    assert (finding["cause"], plan_of(finding)) == ("kv-cache", {})
    assert "Shorten the context, with -c." in finding["advice"]


def test_a_model_under_a_hash_is_found_though_the_hash_is_not_stored(tmp_path):
    digest = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b"
    (tmp_path / digest).mkdir()
    llama = Llama(tmp_path, cards=2048)
    path = llama.file().rename(tmp_path / digest / "model.gguf")
    assert "-c" in plan_of(root_of(llama.run(f"-m {path} -ngl 99 -c 131072")))


def test_a_model_in_several_files_gets_the_same_plan(tmp_path):
    llama = Llama(tmp_path, cards=480)
    split = [
        llama.tool("gguf-split"),
        "--split-max-tensors",
        "100",
        llama.file(),
        tmp_path / "part",
    ]
    assert llama.execute(split, traced=False).status == 0
    in_parts = llama.run(f"-m {tmp_path}/part-00001-of-00003.gguf -ngl 99")
    assert plan_of(root_of(in_parts)) == plan_of(root_of(llama.run("-ngl 99"))) != {}
    for part in tmp_path.glob("part-*"):
        part.unlink()


def test_memory_for_cuda_itself_is_not_taken_for_a_buffer(tmp_path):
    llama, flags = Llama(tmp_path, cards=1560), "-ngl 99 -c 32768"
    finding = root_of(llama.run(flags, SIMGPU_OWN_USE_MIB=100))
    assert (finding["cause"], "CUDA itself" in finding["summary"]) == ("scratch-pool", True)
    assert llama.run(f"{flags} {typed(plan_of(finding))}", SIMGPU_OWN_USE_MIB=100).status == 0
    assert root_of(llama.on(200).run(flags))["cause"] not in ("weights", "scratch-pool")


def test_the_plan_allows_for_what_a_driver_keeps_back(tmp_path):
    llama, habits = Llama(tmp_path, cards=2560), {"SIMGPU_SLACK_MIB": 70, "SIMGPU_ROUNDING": 1}
    plan = plan_of(root_of(llama.run("-ngl 99 -c 131072", **habits)))
    assert llama.run(f"-ngl 99 {typed(plan)}", **habits).status == 0


def test_experts_are_offered_to_the_cpu(tmp_path):
    llama = Llama(tmp_path, model="experts", cards=1500)
    (way,) = other_ways(root_of(llama.run("-ngl 99 -c 4096")))
    assert way.startswith("--n-cpu-moe ")
    # With no real copies, the experts that the CPU reads back as chosen are all the first.
    assert llama.run(f"-ngl 99 -c 4096 {way}", SIMGPU_COPY_LIMIT_KIB=0).status == 0


def test_flash_attention_is_not_advised_for_keys_and_values_of_different_types(tmp_path):
    llama, flags = Llama(tmp_path, cards=1024), "-ngl 99 -c 32768 -ctk q8_0 -fa off"
    finding = root_of(llama.run(flags))
    assert not any("-fa" in text for text in finding["advice"])
    assert llama.fits(f"{flags} {typed(plan_of(finding))}")


def test_with_tensors_placed_by_hand_fewer_layers_are_still_advised(tmp_path):
    llama = Llama(tmp_path, model="experts", cards=1420)
    finding = root_of(llama.run(r"-ngl 99 -c 65536 -ot blk\.[0-3]\.ffn_.*_exps=CPU"))
    assert any(text.startswith("Lower -ngl") for text in finding["advice"])


def test_the_check_replaces_a_flag_as_it_was_spelled(tmp_path):
    llama = Llama(tmp_path, cards=480)
    flags = ["--n-gpu-layers", "99", "--flash-attn", "0"]
    finding = root_of(llama.execute([llama.tool("bench"), "-m", llama.file(), *flags]))
    layers = plan_of(finding)["-ngl"]
    assert finding["plan"]["check"].endswith(f".gguf --n-gpu-layers {layers} --flash-attn 1")
