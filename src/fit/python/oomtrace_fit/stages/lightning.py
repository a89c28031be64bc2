"""Follows Lightning's Trainer through the hooks that it gives callbacks."""

from __future__ import annotations

import contextlib
import math
import sys
from typing import Any, Iterator

from oomtrace_fit.stages import hooks, loops, samples, schedule, source
from oomtrace_fit.stages.pace import FEWEST_STEPS, Outlook
from oomtrace_fit.stages.progress import progress

_STEP_METHODS = (
    "training_step on_train_batch_start on_train_batch_end on_train_epoch_start "
    "on_train_epoch_end on_validation_epoch_end optimizer_step"
)
_CHANGING_CALLBACKS = ("BaseFinetuning", "StochasticWeightAveraging", "WeightAveraging")


class _Run:
    """One call of `fit`, `validate`, `test` or `predict`."""

    def __init__(self) -> None:
        self.wants_validation = False
        self._training: schedule.Training | None = None
        self._evaluation: schedule.Evaluation | None = None
        self._optimizer_steps = 0

    def close(self) -> None:
        for loop in (self._training, self._evaluation):
            if loop:
                loop.close()

    def on_train_start(self, trainer: Any) -> None:
        self._training = schedule.Training("Lightning.fit")
        self._optimizer_steps = trainer.global_step

    def on_train_batch_start(self, trainer: Any, *_: Any) -> None:
        progress.enter(f"training step {progress.counts['training step'] + 1}")

    def on_train_batch_end(self, trainer: Any, *_: Any) -> None:
        if trainer.global_step == self._optimizer_steps or not self._training:
            return  # gradients are accumulating
        self._optimizer_steps = trainer.global_step
        progress.counts["training step"] += 1
        progress.enter(f"after training step {progress.counts['training step']}")
        outlook = Outlook(_steps_left(trainer), objection=lambda: _later_change(trainer))
        order = self._training.after_step(outlook, _validations_left(trainer, outlook.steps_left))
        self.wants_validation = order is schedule.Order.EVALUATE
        if order is schedule.Order.STOP:
            trainer.fit_loop.min_epochs = trainer.fit_loop.epoch_loop.min_steps = None
            trainer.should_stop = True

    def on_validation_start(self, trainer: Any) -> None:
        self.wants_validation = False
        progress.enter("the sanity check" if trainer.sanity_checking else "evaluation")

    def on_validation_batch_end(
        self, trainer: Any, output: Any, batch: Any, index: int, loader: int = 0
    ) -> None:
        if index == 0 or not self._evaluation:
            if self._evaluation:
                self._evaluation.close()
            self._evaluation = schedule.Evaluation("Lightning.evaluate")
            return
        counts = trainer.num_test_batches if trainer.testing else trainer.num_val_batches
        left = counts[min(loader, len(counts) - 1)] - index - 1
        outlook = Outlook(
            None if math.isinf(left) else int(left), objection=lambda: _gathers(trainer)
        )
        self._evaluation.after_batch(outlook)

    def on_validation_end(self, trainer: Any) -> None:
        if self._evaluation:
            self._evaluation.close()
        progress.counts["evaluation"] += not trainer.sanity_checking
        progress.enter(f"after {progress.stage}")

    on_test_start = on_validation_start
    on_test_batch_end = on_validation_batch_end
    on_test_end = on_validation_end

    def on_predict_start(self, trainer: Any) -> None:
        progress.enter("prediction")

    def on_predict_end(self, trainer: Any) -> None:
        progress.counts["prediction"] += 1


def _steps_left(trainer: Any) -> int | None:
    limits = [trainer.max_steps - trainer.global_step] if trainer.max_steps != -1 else []
    if trainer.max_epochs not in (None, -1) and not math.isinf(trainer.num_training_batches):
        batches = (trainer.max_epochs - trainer.current_epoch) * trainer.num_training_batches
        batches -= trainer.fit_loop.epoch_loop.batch_idx + 1
        limits.append(math.ceil(batches / trainer.accumulate_grad_batches))
    return min(limits, default=None)


def _validations_left(trainer: Any, steps_left: int | None) -> int:
    if not trainer.enable_validation:
        return 0
    if steps_left is None:
        return sys.maxsize
    between = (trainer.val_check_batch or math.inf) * (trainer.check_val_every_n_epoch or 1)
    return max(1, math.ceil(steps_left * trainer.accumulate_grad_batches / between))


def _gathers(trainer: Any) -> str | None:
    """A step's outputs are by custom kept in a list of the module's, for the epoch's end."""
    lists = (each for each in vars(trainer.lightning_module).values() if type(each) is list)
    sizes = (samples.sizes_of(items[-1]) for items in lists if len(items) >= FEWEST_STEPS)
    is_gathering = any(size > 1 for fields in sizes for size in fields.values())
    return (
        "Evaluation gathers its outputs, and may go on to use them all." if is_gathering else None
    )


def _later_change(trainer: Any) -> str | None:
    """Lightning has no control that moves a run to a later epoch."""
    for callback in trainer.callbacks:
        if any(base.__name__ in _CHANGING_CALLBACKS for base in type(callback).__mro__):
            return f"{type(callback).__name__} acts in a later epoch."
    if trainer.reload_dataloaders_every_n_epochs:
        return "Later epochs get new DataLoaders."
    for owner in (trainer.lightning_module, *trainer.callbacks):
        for name in _STEP_METHODS.split():
            method = getattr(owner, name, None)
            tests = source.progress_tests(method) if source.is_programs_own(method) else []
            if not all(map(source.holds_at_zero, tests)):
                return f"{type(owner).__name__}.{name} has work for certain steps or epochs."
    return None


_runs: list[_Run] = []


@contextlib.contextmanager
def _running(trainer: Any) -> Iterator[None]:
    _runs.append(_Run())
    try:
        with progress.announcing(), loops.left_to_a_framework():
            yield
    finally:
        _runs.pop().close()
    progress.enter("after Lightning's loop")


def _on_hook(trainer: Any, name: str, *arguments: Any) -> None:
    if _runs and name.startswith("on_") and hasattr(_runs[-1], name):
        getattr(_runs[-1], name)(trainer, *arguments)


def watch(module: Any) -> None:
    package = module.__name__.rpartition(".trainer.trainer")[0]
    loop = sys.modules[f"{package}.loops.training_epoch_loop"]._TrainingEpochLoop
    is_validation_due = loop._should_check_val_fx

    def is_due_or_wanted(*arguments: Any) -> bool:
        return bool(is_validation_due(*arguments) or (_runs and _runs[-1].wants_validation))

    loop._should_check_val_fx = is_due_or_wanted
    # The module's hooks, unlike the callbacks', are each called once.
    hooks.follow(module.call, "_call_lightning_module_hook", _on_hook)
    hooks.surround(module.Trainer, "_run", _running)
