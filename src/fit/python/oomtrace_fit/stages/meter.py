"""Reads the counts of PyTorch's allocator, added up over this process's cards."""

from __future__ import annotations

import time
from typing import Any, Iterable, NamedTuple

import torch


class Reading(NamedTuple):
    seconds: float
    held: int
    peak: int
    reserved: int
    traffic: int
    """All that was ever asked for. Two steps that ask for the same have the same shapes."""
    inputs: int
    """The elements that modules were ever given, which show what is too small for `traffic` to."""


_inputs = 0


def count_inputs(arguments: Iterable[Any]) -> None:
    global _inputs
    _inputs += sum(each.numel() for each in arguments if type(each) is torch.Tensor)


def read() -> Reading:
    held = peak = reserved = traffic = 0
    for device in range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0):
        counts = torch.cuda.memory_stats_as_nested_dict(device)
        requested = counts["requested_bytes"]
        # A tiny block takes 512 bytes, while a large one's slack varies from step to step.
        held += counts["allocated_bytes"]["small_pool"]["current"]
        held += requested["large_pool"]["current"]
        peak += requested["all"]["peak"]
        reserved += counts["reserved_bytes"]["all"]["peak"]
        traffic += requested["all"]["allocated"]
    return Reading(time.monotonic(), held, peak, reserved, traffic, _inputs)
