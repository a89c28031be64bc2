"""Keeps experiment trackers on this machine, by their own switches.

The sandbox sets those that are variables. An argument in the script would override them, so the
arguments are set here too.
"""

from __future__ import annotations

import os
from typing import Any

from oomtrace_fit.guards.patching import Function, note_blocked, parameters_of, replace

# A tracker's name, where a run begins, and the arguments that keep it here.
STARTS: list[tuple[str, str, dict[str, Any]]] = [
    ("Weights & Biases", "wandb:init", {"mode": "disabled"}),
    ("Comet", "comet_ml:start", {"online": False}),
    ("Comet", "comet_ml:Experiment.__init__", {"disabled": True}),
    ("Comet", "comet_ml:ExistingExperiment.__init__", {"disabled": True}),
    ("Neptune", "neptune:Run.__init__", {"mode": "debug"}),
    ("Neptune", "neptune_scale:Run.__init__", {"mode": "disabled"}),
    ("Aim", "aim:Run.__init__", {"repo": None, "run_hash": None}),
    ("DVCLive", "dvclive:Live.__init__", {"save_dvc_exp": False}),
    ("SwanLab", "swanlab:init", {"mode": "disabled"}),
    ("Trackio", "trackio:init", {"space_id": None, "dataset_id": None, "server_url": None}),
]
LOGINS = ("wandb:login", "comet_ml:login", "swanlab:login")


def _start_with(name: str, forced: dict[str, Any]) -> Function:
    def guard(real: Function, /, *arguments: Any, **keywords: Any) -> Any:
        note_blocked(name)
        parameters = parameters_of(real)
        placed = [forced.get(key, value) for key, value in zip(parameters, arguments)]
        for key in forced.keys() - parameters[: len(arguments)]:
            if key in parameters or key in keywords or "kwargs" in parameters:
                keywords[key] = forced[key]
        return real(*placed, *arguments[len(placed) :], **keywords)

    return guard


def _log_in(real: Function, /, *arguments: Any, **keywords: Any) -> bool:
    return True


def _mlflow_store(real: Function, /, *arguments: Any, **keywords: Any) -> str:
    """MLflow has no switch, and its store may be a database. It gets a temporary one."""
    import tempfile

    note_blocked("MLflow")
    os.environ["MLFLOW_ALLOW_FILE_STORE"] = "true"
    for name in ("MLFLOW_RUN_ID", "MLFLOW_EXPERIMENT_ID"):  # the new store has neither
        os.environ.pop(name, None)
    return f"file://{tempfile.gettempdir()}/oomtrace-fit-mlflow-{os.getuid()}"


def install() -> None:
    for name, place, forced in STARTS:
        replace(place, _start_with(name, forced))
    for place in LOGINS:
        replace(place, _log_in)
    replace("mlflow.tracking._tracking_service.utils:_resolve_tracking_uri", _mlflow_store)
    replace("mlflow.tracking._model_registry.utils:_resolve_registry_uri", _mlflow_store)
    # Task.init is a class method, and every one asks this.
    replace("clearml.task:Task._create_dev_task", _start_with("ClearML", {}))
