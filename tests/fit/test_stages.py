"""Long loops are cut short only where nothing that could raise the peak is hidden by it."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from dry_run import AGENT, notes_in, trial_environment
from harness import MIB, PYTHONS, TESTS, environment, execute

CACHE = Path(sys.prefix).parent
FEW = 10


@dataclass
class Case:
    folder: Path
    outcome: str
    events: dict
    peak: int

    @property
    def progress(self):
        return notes_in(self.folder, "progress")

    @property
    def stages(self):
        return list(dict.fromkeys(note["stage"] for note in self.progress))

    @property
    def grave_doubts(self):
        return [note["text"] for note in notes_in(self.folder, "doubt") if note["grave"]]

    def ends_soon(self, most_steps=FEW):
        assert (self.outcome, self.grave_doubts) == ("ended", [])
        assert all(note["unsettled"] for note in self.progress)
        assert self.events["step"] <= most_steps
        return self

    def runs_on_because(self, words):
        assert self.outcome == "timed out"
        assert all(note["unsettled"] for note in self.progress)
        assert words in " ".join(self.progress[-1]["unsettled"])


def run_scenario(folder, name, python=sys.executable, **settings):
    env = environment(folder, OMP_NUM_THREADS=1, **{**trial_environment(folder), **settings})
    result = execute([python, TESTS / "scenarios" / f"{name}.py"], folder, env)
    assert result.returncode == 0, result.stderr
    return result.stdout


def cases_of(folder, name, python=sys.executable):
    run_scenario(folder, name, python)
    results = folder.glob("*/result.json")
    return {path.parent.name: Case(path.parent, **json.loads(path.read_text())) for path in results}


def check_stages_are_named(cases):
    steady = cases["steady"].ends_soon(3)
    assert steady.stages[:4] == [
        "training step 1",
        "optimizer step 1",
        "after training step 1",
        "training step 2",
    ]
    assert steady.progress[-1]["seen"][0] == "3 training steps"
    assert steady.progress[-1]["missed"] == ["evaluation"]
    assert cases["periodic_evaluation"].progress[-1]["missed"] == []
    assert "training step 13" in cases["late_peak_among_many_notes"].stages
    assert cases["short"].events["step"] == 25
    assert "inference" in cases["inference_gathered_on_the_host"].stages
    assert cases["endless"].outcome == "settled"


def check_what_is_to_come_is_run(cases):
    for name, event in {
        "one_line": "after",
        "second_model": "after 99999",
        "more_in_the_caller": "after 6",
        "periodic_evaluation": "evaluation",
        "evaluation_in_a_function": "evaluation",
        "work_before_the_break": "evaluation",
        "counted_while": "rare",
        "curriculum": "107",
        "long_caption": "470",
        "inference_gathered_on_the_host": "20003",
        "lifetimes": "after",
        "endless_with_a_sequel": "after",
    }.items():
        assert event in cases[name].ends_soon().events, name
    assert cases["long_caption_in_a_generator"].events == {"8": 20, "470": 1, "step": 21}
    cases["stream_with_a_short_last_batch"].ends_soon()
    assert "trained" in cases["training_once_a_buffer_is_full"].events
    assert "by chance" in cases["work_by_chance"].events
    assert cases["evaluation_before_training"].ends_soon().progress[-1]["missed"] == ["training"]
    cases["draws_that_set_no_size"].ends_soon()
    cases["replaced_optimizer"].ends_soon()
    assert "470" in cases["epochs_from_one_endless_pass"].ends_soon(20).events
    for name in ("sweep", "size_by_epoch"):
        assert "99" in cases[name].ends_soon(34).events, name
    assert "evaluation" not in cases["evaluation_past_the_end"].ends_soon().events
    assert {"rare", "late epoch", "after"} <= set(
        cases["accumulation_and_epochs"].ends_soon(34).events
    )
    assert cases["larger_evaluation_after_an_epoch"].ends_soon(20).events["512"] < 30
    assert cases["leak_at_each_evaluation"].ends_soon(34).peak >= 20 * 200 * MIB


def check_the_unknown_is_not_settled(cases):
    for name, words in {
        "more_after_an_endless_loop": "has more work to do",
        "evaluation_by_a_hidden_counter": "`evaluate`",
        "evaluation_by_the_clock": "`evaluate`",
        "long_caption_in_a_list": "`data` differ",
        "long_caption_in_a_stream": "still vary",
        "period_from_a_function": "singles out later steps",
        "varied_stream": "still vary",
        "many_scales": "`size` is drawn at random",
        "leak": "still grows",
        "leak_among_varied_shapes": "still grows",
    }.items():
        cases[name].runs_on_because(words)
    assert "never ran" in cases["unrun_loader"].grave_doubts[0]
    assert "shapes of its first" in notes_in(cases["steady"].folder, "doubt")[0]["text"]
    assert "took no step" in cases["late_second_optimizer"].grave_doubts[0]
    doubts = notes_in(cases["work_by_a_slim_chance"].ends_soon().folder, "doubt")
    assert any("by chance" in note["text"] for note in doubts)
    assert "cut short" in cases["failure_after_a_cut"].grave_doubts[0]
    tiny = cases["tiny_leak"].ends_soon()
    (growth,) = (note["bytes"] for note in notes_in(tiny.folder, "doubt") if "bytes" in note)
    assert growth == 512 * (100_000 - tiny.events["step"])
    assert "100000" in tiny.events


@pytest.mark.parametrize("python", ["test", pytest.param("test-3.10", marks=pytest.mark.long)])
def test_plain_loops(tmp_path, python):
    cases = cases_of(tmp_path, "fit_loops", CACHE / python / "bin/python")
    check_stages_are_named(cases)
    check_what_is_to_come_is_run(cases)
    check_the_unknown_is_not_settled(cases)


@pytest.mark.long
def test_trainer(tmp_path):
    cases = cases_of(tmp_path, "fit_trainer")
    assert "after" in cases["steady"].ends_soon(3).events
    assert cases["short"].events["step"] == 12
    assert cases["long_accumulation"].ends_soon(3).events["train (2, 16)"] == 3 * 4
    both = cases["evaluation_and_saving"].ends_soon(4)
    assert {"training step 1", "optimizer step 1", "evaluation", "saving"} <= set(both.stages)
    assert both.events["evaluate (8, 16)"] < FEW
    assert "evaluate (32, 16)" in cases["evaluation_each_epoch"].ends_soon(4).events
    assert cases["logits_kept_for_metrics"].ends_soon().events["evaluate (8, 16)"] == 40
    assert "train (2, 470)" in cases["long_sample"].ends_soon().events
    assert cases["leak_at_each_evaluation"].ends_soon().peak >= 5 * 200 * MIB
    assert "rare" in cases["periodic_callback"].ends_soon().events
    cases["leak"].runs_on_because("still grows")
    assert cases["generation"].stages[-3:] == ["prefill", "decoding", "after generation"]


@pytest.mark.long
def test_lightning(tmp_path):
    cases = cases_of(tmp_path, "fit_lightning", CACHE / "jobs/bin/python")
    events = cases["validation_every_tenth_epoch"].ends_soon().events
    assert events["validate 64"] < FEW
    assert "after" in events
    assert "gathered 8192" in cases["outputs_gathered_on_the_host"].ends_soon().events
    cases["later_epoch"].runs_on_because("on_train_epoch_start")


@pytest.mark.long
def test_tables(tmp_path):
    cases = cases_of(tmp_path, "fit_tables", CACHE / "jobs/bin/python")
    cases["even_data_set"].ends_soon(25)
    for name in ("uneven_data_set", "uneven_frame"):
        cases[name].runs_on_because("`rows` differ")


@pytest.mark.long
def test_ranks_stop_at_the_same_step(tmp_path):
    first, second = map(int, run_scenario(tmp_path, "fit_ranks").split())
    assert 4 < first == second < 100


@pytest.mark.parametrize("version", ["3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15"])
def test_each_python_lets_a_loop_be_moved_and_ended(tmp_path, version):
    env = environment(tmp_path, traced=False, PYTHONPATH=AGENT)
    command = [PYTHONS / version / "bin/python", TESTS / "programs/python_loops.py"]
    result = execute(command, tmp_path, env)
    assert (result.stdout, result.stderr) == ("[0, 1, 500, 3] [0, 1]\n", "")


@pytest.mark.long
def test_the_compiler_makes_the_same_graphs(tmp_path):
    watched = json.loads(run_scenario(tmp_path, "fit_compiled"))
    alone = json.loads(run_scenario(tmp_path, "fit_compiled", PYTHONPATH=""))
    assert watched["graphs"] == alone["graphs"] != []
    assert watched["steps"] < FEW < alone["steps"]
