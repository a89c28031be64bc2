"""Gives the program what `--set` and `--try` name, and notes who took each name."""

import json
import os

from oomtrace_fit import imports


def install() -> None:
    settings = json.loads(os.environ.get("OOMTRACE_FIT_SETTINGS") or "{}")
    if not settings:
        return
    from oomtrace_fit.settings import environment, training_arguments

    environment.watch(settings)
    imports.after_import(
        "transformers.training_args",
        lambda module: training_arguments.override(module.TrainingArguments, settings),
    )
