"""Values on the simulated card, and the doubts that made-up ones raise."""

import json
import sys
from pathlib import Path

import pytest
from dry_run import notes_in, trial_environment
from harness import TESTS, environment, execute

JOBS_PYTHON = Path(sys.prefix).parent / "jobs/bin/python"


class Cases:
    """A scenario's results: for each case, what it gave and what it should have."""

    def __init__(self, folder, scenario, python=sys.executable, **settings):
        self.folder, self.script = folder, TESTS / "scenarios" / f"{scenario}.py"
        settings = {"SIMGPU_CARDS_MIB": "81051", "OMP_NUM_THREADS": "1", **settings}
        trial = environment(folder) | trial_environment(folder) | settings
        result = execute([python, self.script], folder, trial)
        assert result.returncode == 0, result.stderr
        self.results = json.loads(result.stdout.splitlines()[-1])

    def check_results(self):
        assert self.results
        got = {name: result for name, (result, _) in self.results.items()}
        assert got == {name: wanted for name, (_, wanted) in self.results.items()}

    def check_doubts(self):
        """The scenario's lines get the doubts that their comments name, each once."""
        lines = enumerate(self.script.read_text().splitlines(), 1)
        marks = ("  # doubt", "  # grave")
        wanted = [(n, line.endswith("grave")) for n, line in lines if line.endswith(marks)]
        doubts = notes_in(self.folder, "doubt")
        own = [each for each in doubts if each.get("file") == str(self.script)]
        assert sorted((each["line"], each["grave"]) for each in own) == wanted
        assert [each for each in doubts if each["grave"] and each not in own] == []


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return Cases(tmp_path_factory.mktemp("values"), "fit_values")


def test_values_match_the_hosts_or_are_plausible(cases):
    cases.check_results()


def test_only_what_matters_is_a_doubt(cases):
    cases.check_doubts()


def test_a_doubt_about_a_mask_has_the_bytes_at_stake(cases):
    lines = cases.script.read_text().splitlines()
    doubts = notes_in(cases.folder, "doubt")
    (doubt,) = (each for each in doubts if "scores[keep]" in lines[each["line"] - 1])
    assert doubt["bytes"] == 1000 * (8 + 4 * 4)  # an index and four floats for each row


def test_the_process_says_that_it_computes_values(cases):
    assert len(notes_in(cases.folder, "values")) == 1


def test_models_generate_route_and_load(tmp_path):
    cases = Cases(tmp_path, "fit_values_models")
    cases.check_results()
    cases.check_doubts()


@pytest.mark.long
def test_kernels_that_are_not_pytorchs(tmp_path):
    cases = Cases(tmp_path, "fit_values_compiled", JOBS_PYTHON)
    cases.check_results()
    cases.check_doubts()


@pytest.mark.long
def test_values_leave_a_dense_models_allocations_unchanged(tmp_path):
    script, trial = TESTS / "scenarios/fit_values_dense.py", trial_environment(tmp_path)
    with_agent, without = (
        execute([sys.executable, script], tmp_path, environment(tmp_path) | trial | change)
        for change in ({}, {"PYTHONPATH": ""})
    )
    assert (with_agent.returncode, without.returncode) == (0, 0), with_agent.stderr
    assert len(notes_in(tmp_path, "values")) == 1
    assert json.loads(with_agent.stdout) == json.loads(without.stdout)


@pytest.mark.long
def test_a_program_may_end_straight_after_a_backward_pass(tmp_path):
    trial = environment(tmp_path, OMP_NUM_THREADS=1) | trial_environment(tmp_path)
    result = execute([sys.executable, TESTS / "scenarios/fit_exit.py"], tmp_path, trial)
    assert result.stdout.split() == ["0"] * 8, result.stderr
