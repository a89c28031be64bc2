"""Looks ahead in a data set that can only be read in order."""

from __future__ import annotations

import collections
import contextlib
import itertools
import math
import time
from typing import Any, Iterator

import torch
from torch.utils.data._utils.fetch import _IterableDatasetFetcher

from oomtrace_fit.stages import samples
from oomtrace_fit.stages.progress import progress

_MOST_ELEMENTS_KEPT = 32 << 20


def _read_anew(iterator: Any, indices: Any) -> Iterator[Any]:
    """Workers read copies of the stream, so this process's own is free."""
    fetcher = _IterableDatasetFetcher(
        iterator._dataset, iterator._auto_collation, iterator._collate_fn, drop_last=True
    )
    with contextlib.suppress(StopIteration):
        while True:
            yield fetcher.fetch(indices)


def _read_ahead(iterator: Any, indices: Any) -> Iterator[Any]:
    """What is read is kept for the program, since a generator or a file gives it only once."""
    kept: collections.deque[Any] = collections.deque()
    fetcher = iterator._dataset_fetcher
    fetch = fetcher.fetch

    def fetch_what_was_kept(_indices: Any) -> Any:
        if len(kept) == 1:
            del fetcher.fetch
        if isinstance(kept[0], Exception):
            raise kept.popleft()
        return kept.popleft()

    fetcher.fetch = fetch_what_was_kept
    while True:
        try:
            kept.append(fetch(indices))
        except Exception as error:  # the stream's end, or a fault that the program is to meet
            kept.append(error.with_traceback(None))
            return
        yield kept[-1]


def is_uneven(iterator: Any, horizon: int | None, seconds: float) -> bool:
    """A smaller last batch does not count."""
    is_shared = not iterator._num_workers
    indices = next(iter(iterator._index_sampler))
    batches = (_read_ahead if is_shared else _read_anew)(iterator, indices)
    deadline, on_card = time.monotonic() + seconds, torch.cuda.memory_allocated()
    first = None
    for count, batch in enumerate(itertools.islice(batches, horizon), 1):
        shapes = list(samples.shapes_in(batch))
        first = shapes if first is None else first
        size = sum(map(math.prod, shapes))
        if shapes != first:
            return size > sum(map(math.prod, first)) or next(batches, None) is not None
        is_full = count * size > _MOST_ELEMENTS_KEPT or torch.cuda.memory_allocated() > on_card
        if time.monotonic() > deadline or (is_shared and is_full):
            progress.doubt(f"A stream's batches past the next {count:,} were taken to be alike.")
            break
    return False
