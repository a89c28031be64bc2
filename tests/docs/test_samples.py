"""The manual's sample reports are what today's analyser prints."""

import re
import sys

import pytest
from fitting import fit
from harness import REPLAY, ROOT, TESTS, execute

FIT_SAMPLE = "tests/docs/samples/fit.txt"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
MARK = "<!-- sample: leak | oomtrace: -->"


def fill_samples(*arguments):
    return execute([sys.executable, ROOT / "scripts/fill_samples.py", REPLAY, *arguments], None, {})


def test_no_sample_has_drifted():
    result = fill_samples("--check", *PAGES)
    assert result.returncode == 0, f"Run `make samples`.\n{result.stdout}{result.stderr}"


def test_a_stale_sample_is_found_and_then_refilled(tmp_path):
    page = tmp_path / "page.md"
    stale = f"Before.\n\n{MARK}\n```\noomtrace: old words\n```\n\nAfter.\n"
    page.write_text(stale)
    checked = fill_samples("--check", page)
    assert (checked.returncode, page.read_text()) == (1, stale)
    assert "-oomtrace: old words\n" in checked.stdout
    assert fill_samples(page).returncode == 0
    title = "\n".join(re.findall(r"^\+(?!\+)(.*)", checked.stdout, re.M))
    assert title.startswith("oomtrace: GPU 0 ran out of memory")
    assert page.read_text() == stale.replace("oomtrace: old words", title)


def test_no_report_is_pasted_by_hand():
    blocks = [
        (page, mark)
        for page in PAGES
        for mark in re.findall(r"^(.*)\n```\n(?:\$ .*\n)?oomtrace: ", page.read_text(), re.M)
    ]
    assert blocks
    checked = ("<!-- sample: ", "<!-- screen: ", f"<!-- file: {FIT_SAMPLE} -->")
    assert [page for page, mark in blocks if not mark.startswith(checked)] == []


@pytest.mark.long
def test_the_sample_of_a_dry_run_is_what_its_command_prints(tmp_path):
    """No saved trace can give it, so it takes the search itself. Only the run's name differs.

    The need depends on how many steps run while the loop is watched. With a pause of a second in
    each, that is three on any machine.
    """
    options = re.search(r"^oomtrace-fit (.*--try .*) -- ", (ROOT / "docs/fit.md").read_text(), re.M)
    job = [sys.executable, ROOT / "tests/bench/fit_jobs.py", "lora", "8b", "1024", "1"]
    printed = fit(tmp_path, "--quiet", *options[1].split(), "--", *job).stdout
    assert printed.splitlines()[:-1] == (ROOT / FIT_SAMPLE).read_text().splitlines()[:-1]


@pytest.mark.parametrize(
    "path",
    sorted(TESTS.glob("docs/samples/*/example.*")),
    ids=lambda path: path.parent.name + path.suffix,
)
def test_a_sample_has_no_path_of_the_machine_that_recorded_it(path):
    folders = set(re.findall(rb"/(?:srv|home|root|tmp|work|opt|mnt)/\w+", path.read_bytes()))
    assert folders == {b"/srv/example"}
