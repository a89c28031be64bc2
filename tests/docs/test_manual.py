"""The manual and the man pages cover what the commands offer."""

import re

import pytest
from harness import ROOT, replay


@pytest.mark.parametrize("command", ["report", "watch", "whatif", "diff", "export"])
def test_help_has_examples_and_the_manuals_have_every_option(command):
    result = replay(command, "--help")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout == replay("help", command).stdout
    assert max(map(len, result.stdout.splitlines())) <= 100
    options, examples = result.stdout.split("Examples:\n")
    assert examples.startswith("  oomtrace-replay")
    page = (ROOT / "man/oomtrace-replay.1").read_text()
    manual = "".join(path.read_text() for path in ROOT.glob("docs/*.md"))
    for option in re.findall(r"--([a-z-]+)", options):
        assert f"Fl -{option}" in page
        assert f"--{option}" in manual
    assert replay(command, "--version").stdout == replay("--version").stdout


def test_the_man_page_has_every_setting():
    sources = "".join(path.read_text() for path in ROOT.glob("src/**/*.c"))
    page = (ROOT / "man/oomtrace.7").read_text()
    settings = set(re.findall(r'"(OOMTRACE_(?!FIT_)[A-Z_]+)"', sources))
    assert "OOMTRACE_DIR" in settings
    assert {name for name in settings if f".It Ev {name}\n" not in page} == set()
