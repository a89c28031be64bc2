"""Makes TrainingArguments in each way that scripts do, and prints what their fields hold."""

import copy
import dataclasses
import json
import os
import subprocess

from transformers import HfArgumentParser, Seq2SeqTrainingArguments, TrainingArguments


@dataclasses.dataclass
class Own(TrainingArguments):
    crop: "int | None" = 64
    stage: int = 1

    def __post_init__(self):
        super().__post_init__()
        self.per_device_train_batch_size = 32
        self.crop = self.crop // 2


@dataclasses.dataclass
class Strict(TrainingArguments):
    depth: int = 1


def assigned():
    arguments = TrainingArguments("out")
    arguments.per_device_train_batch_size = 16
    arguments.eval_strategy = "no"
    return arguments.set_training(batch_size=12)


def parsed():
    words = ["--output_dir=out", "--per_device_train_batch_size=16"]
    return HfArgumentParser(TrainingArguments).parse_args_into_dataclasses(words)[0]


made = {
    "default": TrainingArguments("out"),
    "keyword": TrainingArguments(
        "out", per_device_train_batch_size=16, activation_checkpointing=False
    ),
    "position": TrainingArguments("out", 16),
    "parsed": parsed(),
    "assigned": assigned(),
    "copied": copy.deepcopy(assigned()),
    "replaced": dataclasses.replace(parsed(), per_device_train_batch_size=16),
    "converted": Seq2SeqTrainingArguments(**assigned().to_dict()),
    "own": Own("out"),
}
print(json.dumps({way: arguments.to_dict() for way, arguments in made.items()}), flush=True)

os.environ["BY_INDEX"], os.environ.get("BY_GET"), os.getenv("N")
os.environ.copy(), dict(os.environ), {**os.environ}, [os.environ[name] for name in os.environ]
subprocess.run(["true"], env=os.environ, check=True)
os.environ["REPLACED"] = "the script's"
os.environ["REPLACED"]

Strict("out")
