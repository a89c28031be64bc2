"""oomtrace-fit's command line, and the names of cards."""

import json
import re

import pytest
from fitting import fit
from harness import MIB, ROOT, TESTS, replay

TRACE = TESTS / "fixtures/v1-simulated-names.oomtrace"


def capacity_named(name):
    result = replay("whatif", "--capacity", name, "--format", "json", TRACE)
    assert result.stderr == ""
    return json.loads(result.stdout)["capacity"]


def test_each_listed_card_is_known_by_its_key_and_by_the_drivers_name(tmp_path):
    listed = json.loads(fit(tmp_path, "--list-gpus", "--format", "json").stdout)["gpus"]
    assert len(listed) == 20 == len(fit(tmp_path, "--list-gpus").stdout.splitlines()) - 1
    assert listed == sorted(listed, key=lambda gpu: gpu["capacity"])
    for gpu in listed:
        assert capacity_named(gpu["gpu"]) == capacity_named(gpu["name"]) == gpu["capacity"]


@pytest.mark.parametrize(
    ("mebibytes", "names"),
    [
        (81051, ["A100 80GB", "a100_80g", "A100-80GB-PCIe", "a100-sxm-80gb", "A100 (80 GiB)"]),
        (24081, ["RTX 4090", "rtx4090", " GeForce RTX\u00a04090 24GB "]),
        (22587, ["A10G", "a10g 24gb"]),
        (15948, ["4060 Ti", "RTX 4060ti 16G"]),
        (81079, ["H100 SXM5", "h100-80"]),
        (97249, ["RTX PRO 6000 Max-Q", "rtx-pro-6000"]),
        (3090, ["3090MB"]),
        (4090, ["4090M", "4090 MiB"]),
    ],
)
def test_names_as_people_type_them(mebibytes, names):
    assert {capacity_named(name) for name in names} == {mebibytes * MIB}


def test_a_size_is_never_taken_for_a_name():
    assert abs(capacity_named("30.90GiB") - 30.9 * 1024 * MIB) < 1


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("true", "name a card"),
        ("--gpu t4", "name a command"),
        ("--gpu a100 true", "Did you mean a100-40 or a100-80?"),
        ("--gpu 3080 true", "a card that oomtrace-fit --list-gpus names, not '3080'"),
        ("--gpu 3090ti true", "--list-gpus"),
        ("--gpu 4070-max-q true", "--list-gpus"),
        ("--gpu t4 --set SIMGPU_CONTEXT_MIB=9 true", "own environment"),
        ("--gpu 24 true", "unit"),
        ("--gpu 100M true", "a size above 256.00 MiB"),
        ("--gpu 4090 24GB -- true", "Put quotes around"),
        ("--gpu t4 --gpus 17 true", "at most 16"),
        ("--gpu 2xt4 --gpus 3 true", "both 2 and 3"),
        ("--gpu t4 --time soon true", "a time such as"),
        ("--gpu t4 --set bf16 true", "NAME=VALUE"),
        ("--gpu t4 --set a-b=1 --set=--a_b=2 true", "a_b is given to --set twice"),
        ("--gpu t4 --try n=1.. true", "a range of whole numbers"),
        ("--gpu t4 --try n=0.1..0.9 true", "a range of whole numbers"),
        ("--gpu t4 --try n= true", "a range of whole numbers"),
        ("--gpu t4 --try n=1,2 --try m=1,2 true", "one name"),
        ("--gpu t4 --try n=1,2 --set n=1 true", "both --set and --try"),
    ],
)
def test_wrong_usage_gets_one_line_and_runs_nothing(tmp_path, arguments, complaint):
    result = fit(tmp_path, *arguments.split())
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert complaint in result.stderr
    assert not list(tmp_path.iterdir())


def test_the_manuals_have_every_option(tmp_path):
    text = fit(tmp_path, "--help").stdout
    assert max(map(len, text.splitlines())) <= 100
    page, manual = (ROOT / "man/oomtrace-fit.1").read_text(), (ROOT / "docs/fit.md").read_text()
    for option in set(re.findall(r"--([a-z][a-z-]+)", text.partition("Examples:")[0])):
        assert f"Fl -{option}" in page
        assert option in ("help", "version") or f"--{option}" in manual
