"""Steers DataLoaders, at the one place where each takes the indices of its next batch."""

from __future__ import annotations

import collections
import itertools
import math
import time
import weakref
from typing import Any, Callable, Iterator

from oomtrace_fit import notes
from oomtrace_fit.stages import expressions, hooks, samples, streams
from oomtrace_fit.stages.progress import progress

SURVEY_SECONDS = 3.0
"""How long samples are measured while all that was seen makes batches of one shape."""
_FIRST_BATCHES_KEPT = 256
_MOST_BATCHES_MEASURED = 100_000

_feeds: weakref.WeakValueDictionary[int, Feed] = weakref.WeakValueDictionary()
_feed_of: weakref.WeakKeyDictionary[Any, Feed] = weakref.WeakKeyDictionary()


class _Pass:
    """One run through a DataLoader, of which there may be several at once."""

    def __init__(self, iterator: Any) -> None:
        self.iterator = weakref.ref(iterator)
        self.indices: Iterator[Any] = iterator._sampler_iter
        self.read_ahead: collections.deque[Any] = collections.deque()
        self.is_over = self.is_cut = False

    def take(self) -> Any:
        if self.read_ahead:
            return self.read_ahead.popleft()
        try:
            return next(iter(()) if self.is_cut else self.indices)
        except StopIteration:
            self.is_over = True
            raise


class Feed:
    """One DataLoader, over all its passes. It holds neither the loader nor its data."""

    def __init__(self) -> None:
        self.asked = 0
        self.is_uneven = False
        """Whether batches of other shapes are known to come, and cannot be brought forward."""
        self._is_stream = False
        self.length: int | None = None
        self.lag = 1
        """How many batches may lie between the sampler and the program's step."""
        self._pass: Callable[[], _Pass | None] = lambda: None
        self._first_batches: list[Any] = []
        self._largest: list[Any] | None = None
        self._stand_ins: Iterator[Any] | None = None
        self._repeats_from = 0

    @property
    def is_open(self) -> bool:
        current = self._pass()
        return current is not None and not current.is_over

    @property
    def ends(self) -> bool:
        """Some loaders keep one endless pass, and count out each epoch from it."""
        return self._is_stream or self.length is not None

    def end_pass(self) -> None:
        """Only the pass's last batch is still served: it may be short, and counts rely on it."""
        current = self._pass()
        if not current:
            return
        can_reach = not self._is_stream and (self.length or math.inf) <= _MOST_BATCHES_MEASURED
        rest = itertools.chain(current.read_ahead, current.indices) if can_reach else ()
        last = collections.deque(itertools.islice(rest, _MOST_BATCHES_MEASURED), maxlen=1)
        current.read_ahead, current.is_cut = last, True
        self.serve_as_usual()

    def next_indices(self, iterator: Any) -> Any:
        current = getattr(iterator, "_oomtrace_pass", None)
        if not current or current.indices is not iterator._sampler_iter:
            current = iterator._oomtrace_pass = _Pass(iterator)
            self.length = expressions.length_of(iterator._index_sampler)
            self._is_stream = iterator._dataset_kind != 0
            self.lag = 1 + iterator._num_workers * (getattr(iterator, "_prefetch_factor", 0) or 0)
        self._pass = weakref.ref(current)
        indices = current.take()
        self.asked += 1
        if len(self._first_batches) < _FIRST_BATCHES_KEPT:
            self._first_batches.append(indices)
        return next(self._stand_ins) if self._stand_ins else indices

    def serve_largest(self, horizon: int | None) -> bool:
        """Serves the largest batches, then one of them over and over. False if there is no need.

        `horizon` is how many more batches the program would take.
        """
        current = self._pass()
        if self._largest is None and current:
            self._largest = self._survey(current, horizon)
        if not self._largest:
            return False
        self._stand_ins = itertools.chain(self._largest, itertools.repeat(self._largest[-1]))
        self._repeats_from = self.asked + len(self._largest) + self.lag
        return True

    @property
    def is_repeating(self) -> bool:
        return self.asked >= self._repeats_from

    def serve_as_usual(self) -> None:
        self._stand_ins = None

    def _survey(self, current: _Pass, horizon: int | None) -> list[Any]:
        stage = progress.stage
        progress.enter("measuring the data set")
        try:
            if self._is_stream:
                self.is_uneven = streams.is_uneven(current.iterator(), horizon, SURVEY_SECONDS)
                return []
            ranking = self._rank(current, horizon)
        except Exception as error:  # some data sets work only in a worker
            progress.doubt(f"The data set's samples could not be measured: {error!r}.")
            return []
        finally:
            progress.enter(stage)
        if not ranking.varies:
            return []
        progress.remarks["largest"] = "the largest batches of the data set"
        return ranking.largest()

    def _rank(self, current: _Pass, horizon: int | None) -> samples.Ranking:
        iterator: Any = current.iterator()
        ranking, measure = samples.Ranking(), samples.measurer_for(iterator._dataset)
        deadline: float | None = time.monotonic() + SURVEY_SECONDS
        count, size = 0, expressions.length_of(iterator._dataset) or math.inf
        for batch in self._batches(current, iterator._index_sampler, horizon):
            indices = batch if iterator._auto_collation else [batch]
            ranking.add(batch, [measure(index) for index in indices])
            count += len(indices)
            if self.length is None and count >= 2 * size:
                break  # an endless sampler has gone round
            if deadline and time.monotonic() > deadline:
                if not _makes_varied_batches(iterator, ranking):
                    text = f"Samples past the first {count:,} were taken to be no larger."
                    progress.doubt(text)
                    break
                deadline = None
        return ranking

    def _batches(self, current: _Pass, sampler: Any, horizon: int | None) -> Iterator[Any]:
        yield from self._first_batches
        first = last = self._first_batches[0]
        if horizon is None:  # a sampler may be endless
            horizon = self.length or _MOST_BATCHES_MEASURED
        for last in itertools.islice(current.indices, horizon):
            current.read_ahead.append(last)
            yield last
        # In another epoch, the samples of a short last batch will be shuffled into full ones.
        has_one_size = getattr(sampler, "batch_size", None)
        if has_one_size and isinstance(last, list) and first != sorted(first):
            yield last + first[len(last) :]


def _makes_varied_batches(iterator: Any, ranking: samples.Ranking) -> bool:
    """Samples may differ and yet be padded or cropped to one shape."""
    if not ranking.varies or not iterator._auto_collation:
        return ranking.varies

    def shapes(batch: Any) -> list[Any]:
        collated = iterator._collate_fn([iterator._dataset[index] for index in batch])
        return list(samples.shapes_in(collated))

    return any(shapes(batch) != shapes(ranking.smallest) for batch in ranking.largest())


def all_feeds() -> list[Feed]:
    return list(_feeds.values())


def watch(module: Any) -> None:
    base = module._BaseDataLoaderIter
    initialise = base.__init__
    have_run: set[int] = set()

    def on_made(loader: Any, *_: Any) -> None:
        if id(loader.dataset) not in have_run:
            progress.unrun_loaders[id(loader.dataset)] = notes.place()

    def initialising(iterator: Any, loader: Any) -> None:
        initialise(iterator, loader)
        have_run.add(id(loader.dataset))
        progress.unrun_loaders.pop(id(loader.dataset), None)
        feed = iterator._oomtrace_feed = _feed_of.setdefault(loader, Feed())
        _feeds[id(feed)] = feed  # a pass may outlive its loader

    def taking_index(iterator: Any) -> Any:
        return iterator._oomtrace_feed.next_indices(iterator)

    hooks.follow(module.DataLoader, "__init__", on_made)
    base.__init__, base._next_index = initialising, taking_index
