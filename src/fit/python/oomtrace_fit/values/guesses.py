"""Plausible values for what cannot be computed."""

from __future__ import annotations

import functools
import itertools
import sys
from types import FrameType
from typing import Any

import torch

from oomtrace_fit.values.store import CPU, SMALL, is_float

# Floats lie in this range, where each will do as a loss, a scale or a probability.
LOWEST, TYPICAL, HIGHEST = 0.05, 0.5, 0.95
# A choice among more than this is of a token, not of an expert.
MOST_EXPERTS = 1024

_STRIDE = 7919  # a prime, so that turns do not repeat one another
_turns = itertools.count(1)


def _turn() -> int:
    """Varies the guesses, but not under activation checkpointing, which runs its code twice and
    fails if the sizes differ."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_code.co_filename.endswith(("/checkpoint.py", "/checkpointing.py")):
            return 0
        frame = frame.f_back
    return next(_turns)


@functools.lru_cache(maxsize=None)
def _noise() -> Any:
    generator = torch.Generator(CPU).manual_seed(0)
    noise = torch.empty(2 * SMALL, dtype=torch.float32, device=CPU)
    return noise.uniform_(LOWEST, HIGHEST, generator=generator)


def content_for(tensor: Any) -> Any:
    """Zero is the one integer that will do as an index, a count and a status."""
    if not is_float(tensor):
        return torch.zeros(tensor.shape, dtype=tensor.dtype, device=CPU)
    start = _turn() * _STRIDE % SMALL
    return _noise()[start : start + tensor.numel()].view(tensor.shape).to(tensor.dtype, copy=True)


def dealt(rows: int, picks: int, alternatives: int) -> Any:
    """For each row, `picks` different alternatives, handed out in turn so that all get as many."""
    order = torch.arange(rows * picks, device=CPU).view(rows, picks) + _turn() * _STRIDE * picks
    # Tokens that end a text lie near the ends of a vocabulary.
    first = min(alternatives // 4, 1000)
    if alternatives > MOST_EXPERTS and picks <= alternatives // 2:
        return first + order % (alternatives // 2)
    return order % alternatives


def generator_like(generator: Any, device: Any) -> Any:
    """A generator on the host that follows the card's: seeding or restoring that repeats it."""
    generator = generator or torch.cuda.default_generators[device.index]
    if torch._C._cuda_isCurrentStreamCapturing():  # the state cannot be read then
        return torch.Generator(CPU).manual_seed(_turn())
    seed = hash((generator.initial_seed(), generator.get_offset()))
    return torch.Generator(CPU).manual_seed(seed % 2**32)
