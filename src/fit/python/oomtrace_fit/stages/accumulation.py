"""Shortens the accumulation of gradients in Hugging Face's Trainer."""

from __future__ import annotations

from typing import Any, Mapping

import torch

from oomtrace_fit.stages import meter, pace, ranks, samples
from oomtrace_fit.stages.progress import progress


class Accumulation:
    """Stands for `training_step`, and leaves out what a long accumulation only repeats."""

    def __init__(self, trainer: Any) -> None:
        self._trainer, self._training_step = trainer, trainer.training_step
        self._poll = ranks.Poll("Trainer.accumulate")
        self._readings: list[meter.Reading] = []
        self._largest: samples.Sizes = {}

    def __call__(self, model: Any, inputs: Any, *arguments: Any, **keywords: Any) -> Any:
        is_last = self._trainer.accelerator.sync_gradients
        sizes = samples.sizes_of(inputs)
        is_batch = isinstance(inputs, Mapping)  # GRPO's are prompts, which it takes in turns
        if is_batch and not is_last and self._poll.all_agree(self._is_repeat(sizes)):
            progress.has_skipped = True
            progress.remarks["accumulation"] = "a shortened accumulation of gradients"
            return torch.zeros((), device=self._trainer.args.device)
        loss = self._training_step(model, inputs, *arguments, **keywords)
        if self._readings:  # the first of a step runs with no gradients held
            self._largest = {name: max(n, self._largest.get(name, 0)) for name, n in sizes.items()}
        self._readings = [] if is_last else [*self._readings[-2:], meter.read()]
        return loss

    def _is_repeat(self, sizes: samples.Sizes) -> bool:
        if len(self._readings) < 3:
            return False
        before, last = self._readings[-2:]
        args, state = self._trainer.args, self._trainer.state
        left = (state.max_steps - state.global_step) * args.gradient_accumulation_steps
        is_long = (last.seconds - before.seconds) * left >= pace.SOON_SECONDS
        is_known = all(size <= self._largest.get(name, 0) for name, size in sizes.items())
        return bool(is_long and is_known and last.held == before.held)
