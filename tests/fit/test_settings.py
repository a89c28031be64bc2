"""What `--set` does inside the program."""

import enum
import json
import sys
from typing import Any, Literal

import pytest
from dry_run import AGENT, notes_in, trial_environment
from harness import TESTS, environment, execute

sys.path.append(str(AGENT))
from oomtrace_fit.settings.conversion import convert


class Interval(enum.Enum):
    NO = "no"
    STEPS = "steps"


@pytest.mark.parametrize(
    ("annotation", "texts", "value"),
    [
        (bool, ["True", "true", "1", "yes", " ON "], True),
        (bool | None, ["False", "0", "no"], False),
        (int | None, ["None", "null"], None),
        (str | None, ["None"], None),
        (int, ["1000", "1e3", "1_000", "1000.0"], 1000),
        (float, ["1e-4", ".0001"], 0.0001),
        (int | str | None, ["auto"], "auto"),
        (str | bool, ["true"], True),
        (Interval | str, ["steps", "STEPS"], Interval.STEPS),
        (Literal["a", "b"], ["b"], "b"),
        (dict[str, Any] | str | None, ['{"a": false}', "{'a': False}"], {"a": False}),
        (dict | str, ["zero3.json"], "zero3.json"),
        (list[float] | None, ["[0.5, 1.5]", "0.5,1.5", "(0.5, 1.5)"], [0.5, 1.5]),
        (list[str], ["loss", '["loss"]'], ["loss"]),
        (list[str] | None, ["None"], None),
        (Any, ["3"], 3),
    ],
)
def test_text_becomes_a_value_of_the_fields_type(annotation, texts, value):
    for text in texts:
        assert (convert(text, annotation), type(convert(text, annotation))) == (value, type(value))


@pytest.mark.parametrize(
    ("annotation", "text", "wanted"),
    [
        (bool, "ture", "True or False"),
        (int | None, "2.5", "a whole number, or None"),
        (int, "inf", "a whole number"),
        (float, "", "a number"),
        (Interval | str, "step", "one of no, steps"),
        (dict, "[1]", "a JSON object"),
        (list[int], "[1, 2", "a list"),
    ],
)
def test_unsuitable_text_is_told_what_would_suit(annotation, text, wanted):
    with pytest.raises(ValueError, match=f"^{wanted}$"):
        convert(text, annotation)


def test_settings_reach_the_program_and_each_taker_is_noted(tmp_path):
    settings = {
        "per_device_train_batch_size": "2",
        "gradient_checkpointing": "yes",
        "eval_strategy": "steps",
        "crop": "512",
        "depth": "deep",
        "gradient_acumulation_steps": "4",
        **dict.fromkeys(["BY_INDEX", "BY_GET", "N", "M", "UNREAD", "REPLACED"], "1"),
    }
    variables = {**trial_environment(tmp_path), **settings}
    env = environment(tmp_path, OOMTRACE_FIT_SETTINGS=json.dumps(settings), **variables)
    result = execute([sys.executable, TESTS / "scenarios/fit_settings.py"], tmp_path, env)

    assert result.stdout, result.stderr
    made = json.loads(result.stdout)
    for way, fields in made.items():
        assert fields["per_device_train_batch_size"] == 2, way
        assert fields["activation_checkpointing"] is True, way
        assert (fields["eval_strategy"], fields["do_eval"]) == ("steps", True), way
    assert (made["own"]["crop"], made["own"]["stage"]) == (256, 1)

    taken = {(note["name"], note["owner"]) for note in notes_in(tmp_path, "setting")}
    assert {("crop", "Own"), ("eval_strategy", "Seq2SeqTrainingArguments")} <= taken
    read = {name for name, owner in taken if owner == "the environment"}
    assert read == {"BY_INDEX", "BY_GET", "N"}
    near = {(note["name"], note["suggestion"]) for note in notes_in(tmp_path, "near-setting")}
    assert ("gradient_acumulation_steps", "gradient_accumulation_steps") in near
    (wrong,) = notes_in(tmp_path, "wrong-setting")
    assert wrong["text"] == "Strict's depth takes a whole number, not 'deep'."
    assert result.returncode == 1
