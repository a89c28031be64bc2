"""The hooks on ggml do no harm in programs that are not llama.cpp."""

import sys
from pathlib import Path

import pytest
from harness import PROGRAMS, environment, execute, run
from llama_runs import installed


def test_a_refusal_does_not_wait_for_the_loader(tmp_path):
    command = [PROGRAMS / "refused_while_loading", PROGRAMS / "librefused_while_loading.so"]
    assert execute(command, tmp_path, environment(tmp_path), timeout=60).returncode == 0


def test_a_hook_with_no_ggml_behind_it_fails_its_call(tmp_path):
    calls = (
        "import ctypes; own = ctypes.CDLL(None);"
        "print(own.gguf_init_from_file(b'a.gguf', 1, None),"
        " own.ggml_backend_alloc_ctx_tensors_from_buft_size(None, None))"
    )
    probed = run(tmp_path, sys.executable, "-c", calls)
    assert (probed.status, probed.stdout) == (0, "0 0\n")


@pytest.mark.parametrize(
    ("case", "releases"),
    [
        ("closed", (7700, 7700)),
        *(
            pytest.param(case, releases, marks=pytest.mark.long)
            for case in ("local", "global")
            for releases in ((6800, 7880), (7880, 6800))
        ),
    ],
)
def test_each_copy_of_ggml_keeps_to_itself_and_can_be_unloaded(tmp_path, case, releases):
    libraries = [installed(release) / "lib/libggml-base.so" for release in releases]
    command = [sys.executable, Path(__file__).with_name("ggml_copies.py"), case, *libraries]
    traced, plain = (run(tmp_path, *command, traced=traced) for traced in (True, False))
    assert (traced.status, traced.stdout) == (0, plain.stdout)
