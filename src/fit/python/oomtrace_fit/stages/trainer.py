"""Follows Hugging Face's Trainer, and so TRL's, through the events that it gives callbacks."""

from __future__ import annotations

import contextlib
import math
from typing import Any, Iterator

from oomtrace_fit.stages import expressions, hooks, loops, schedule, source
from oomtrace_fit.stages.accumulation import Accumulation
from oomtrace_fit.stages.pace import Outlook
from oomtrace_fit.stages.progress import progress

_LARGEST_CHECKPOINT = 512 << 20
"""Of trained weights. Writing more takes long, and no GPU memory unless they are sharded."""
_PATIENCE_WITH_METRICS = 6
_SHORT_ACCUMULATION = 4
_STEP_METHODS = (
    "on_step_begin on_step_end on_substep_end on_pre_optimizer_step on_optimizer_step on_log "
    "on_epoch_begin on_epoch_end training_step compute_loss"
)


class _Train:
    """One call of `train`."""

    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer
        self._training = schedule.Training("Trainer.train")
        self._milestones: list[int] | None = None
        self._has_saved = False
        self._own_step = vars(trainer).get("training_step")
        if trainer.args.gradient_accumulation_steps > _SHORT_ACCUMULATION:
            trainer.training_step = Accumulation(trainer)

    def close(self) -> None:
        vars(self._trainer).pop("training_step", None)
        if self._own_step:
            self._trainer.training_step = self._own_step
        self._training.close()

    def on_train_begin(self, *_: Any) -> None:
        self._training.close()
        self._training = schedule.Training("Trainer.train")

    def on_step_begin(self, args: Any, state: Any, control: Any) -> None:
        progress.enter(f"training step {progress.counts['training step'] + 1}")

    def on_pre_optimizer_step(self, *_: Any) -> None:
        progress.enter(f"optimizer step {progress.counts['training step'] + 1}")

    def on_step_end(self, args: Any, state: Any, control: Any) -> None:
        progress.counts["training step"] += 1
        progress.enter(f"after training step {progress.counts['training step']}")
        if control.should_training_stop:
            return
        if self._milestones is None:
            outlook = Outlook(state.max_steps - state.global_step)
            order = self._training.after_step(outlook, _evaluations_left(args, state))
            if order is schedule.Order.GO_ON:
                return
            control.should_log |= args.logging_strategy != "no"
            control.should_evaluate |= order is schedule.Order.EVALUATE
            control.should_save |= args.save_strategy != "no" and self._may_save()
            if order is schedule.Order.EVALUATE:
                return
            self._milestones = _milestones(self._trainer, state)
        else:
            control.should_evaluate = control.should_save = False
        if self._milestones:
            state.global_step = self._milestones.pop(0) - 1
            state.epoch = state.global_step / state.max_steps * state.num_train_epochs
        else:
            control.should_training_stop = True

    def on_epoch_end(self, args: Any, state: Any, control: Any) -> None:
        if self._training.is_cut:
            control.should_evaluate &= not progress.counts["evaluation"]
            control.should_save = False

    def _may_save(self) -> bool:
        trainer = self._trainer
        if self._has_saved:
            return False
        trained = (weight for weight in trainer.model.parameters() if weight.requires_grad)
        is_small = sum(weight.nbytes for weight in trained) <= _LARGEST_CHECKPOINT
        is_sharded = trainer.is_fsdp_enabled or trainer.is_deepspeed_enabled
        self._has_saved = is_small or is_sharded or bool(_own_methods(trainer, "on_save"))
        if not self._has_saved:
            progress.missed.add("saving")
        return self._has_saved


def _evaluations_left(args: Any, state: Any) -> int:
    strategy = getattr(args, "eval_strategy", None) or args.evaluation_strategy
    if strategy == "steps":
        return math.ceil(float(state.max_steps - state.global_step) / float(state.eval_steps))
    return math.ceil(float(state.num_train_epochs - state.epoch)) if strategy == "epoch" else 0


def _own_methods(trainer: Any, names: str) -> list[tuple[Any, Any]]:
    """Those that the program wrote, in its callbacks or in its subclass of Trainer."""
    owners = [trainer, *trainer.callback_handler.callbacks]
    found = [(each, getattr(type(each), name, None)) for each in owners for name in names.split()]
    return [(owner, method) for owner, method in found if source.is_programs_own(method)]


def _milestones(trainer: Any, state: Any) -> list[int]:
    """The later steps at which the program's own code may act, from the numbers that it tests."""
    steps: set[int] = set()
    for owner, method in _own_methods(trainer, _STEP_METHODS):
        variables = {**method.__globals__, "self": owner, "args": trainer.args}
        for test in source.progress_tests(method):
            numbers = expressions.whole_numbers_in(test, variables) - {0, state.global_step}
            if any("epoch" in name for name in source.names_in([test])):
                per_epoch = state.max_steps / state.num_train_epochs
                numbers = {round(number * per_epoch) for number in numbers}
                if method.__name__.startswith("on_epoch"):
                    text = "This acts in certain epochs, which were skipped."
                    progress.doubt(text, True, **source.place_in(method, test))
            for number in filter(None, numbers):
                multiple = (state.global_step // number + 1) * number
                steps |= {multiple, multiple + 1, state.max_steps - 1}
    return sorted(step for step in steps if state.global_step < step < state.max_steps)


class _Evaluate:
    """One call of `evaluation_loop`."""

    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer
        self._evaluation = schedule.Evaluation("Trainer.evaluate")
        self._batches = 0

    def close(self) -> None:
        self._evaluation.close()

    def on_prediction_step(self, *_: Any) -> None:
        self._batches += 1
        loader = self._trainer.callback_handler.eval_dataloader
        try:
            left = len(loader) - self._batches
        except TypeError:
            left = None
        # Metrics may count on every sample being there.
        patience = _PATIENCE_WITH_METRICS if self._trainer.compute_metrics else 1
        if not _predictions:
            self._evaluation.after_batch(Outlook(left, patience=patience))


_listeners: list[Any] = []
_predictions: list[Any] = []


@contextlib.contextmanager
def _listening(listener: Any, after: str) -> Iterator[None]:
    _listeners.append(listener)
    try:
        with progress.announcing(), loops.left_to_a_framework():
            yield
    finally:
        _listeners.remove(listener)
        listener.close()
    progress.enter(after)


@contextlib.contextmanager
def _evaluating(trainer: Any) -> Iterator[None]:
    progress.enter("prediction" if _predictions else "evaluation")
    with _listening(_Evaluate(trainer), f"after {progress.stage}"):
        yield
    progress.counts["prediction" if _predictions else "evaluation"] += 1


@contextlib.contextmanager
def _predicting(trainer: Any) -> Iterator[None]:
    """The program goes on to use its predictions, so none may be left out."""
    _predictions.append(None)
    try:
        yield
    finally:
        _predictions.pop()


@contextlib.contextmanager
def _saving(trainer: Any) -> Iterator[None]:
    progress.enter("saving")
    yield
    progress.missed.discard("saving")
    progress.remarks["saving"] = "saving"
    progress.enter("after saving")


def _on_event(handler: Any, event: str, args: Any, state: Any, control: Any) -> None:
    if _listeners and hasattr(_listeners[-1], event):
        getattr(_listeners[-1], event)(args, state, control)


def watch(module: Any) -> None:
    hooks.follow(module.CallbackHandler, "call_event", _on_event)
    hooks.surround(module.Trainer, "train", lambda self: _listening(_Train(self), "after training"))
    hooks.surround(module.Trainer, "evaluation_loop", _evaluating)
    hooks.surround(module.Trainer, "predict", _predicting)
    hooks.surround(module.Trainer, "save_model", _saving)
