"""Judges, from a loop's steps so far, whether the rest of them can be skipped."""

from __future__ import annotations

import collections
import dataclasses
import math
from typing import Callable

from oomtrace_fit.stages import feeds, meter, ranks
from oomtrace_fit.stages.progress import progress

SOON_SECONDS = 10.0
"""A loop that ends within this time is left to run."""
TOLERATED_GROWTH = 128 << 20
"""Growth that adds up to no more than this is a doubt. With more, the loop runs on."""
FEWEST_STEPS = 3
_STEPS_KEPT = 256
_MOST_KINDS_OF_STEP = 4
_SAME_TRAFFIC = 0.001
_MOST_REPEATS = 24

_MEMORY_GROWS = "Memory still grows from step to step."
_SHAPES_VARY = "The sizes of tensors still vary from step to step."
TOO_FEW = "Too few steps have run to show that memory is steady."


@dataclasses.dataclass
class Outlook:
    """What the owner of a loop knows of its future."""

    steps_left: int | None
    runs: int = 1
    """How many times the whole loop is still to run, this one included."""
    patience: float = 1.0
    """A factor on SOON_SECONDS, for a loop that is more worth running to its end."""
    objection: Callable[[], str | None] = lambda: None
    began: float | None = None
    """When the outermost loop around it began, if that is not itself."""


def size_text(size: float) -> str:
    return f"{size / 2**20:,.1f} MiB" if size >= 2**17 else f"{size:,.0f} bytes"


def _are_alike(one: tuple[int, int], other: tuple[int, int]) -> bool:
    return one[0] == other[0] and math.isclose(one[1], other[1], rel_tol=_SAME_TRAFFIC)


class Pace:
    """One run of one loop. Its owner calls `step` at the same point of each iteration."""

    _cuts = 0

    def __init__(self, name: str) -> None:
        self.steps = 0
        self.feeds: list[feeds.Feed] = []
        self.poll = ranks.Poll(name)
        self.last = self._first = self._warm = meter.read()
        self._is_whole = False
        self._whole_steps = 0
        self._readings: collections.deque[meter.Reading] = collections.deque(maxlen=_STEPS_KEPT)
        self._asked = self._asked_at_first = {feed: feed.asked for feed in feeds.all_feeds()}
        self._surveyed: list[feeds.Feed] = []
        self._awaited: list[feeds.Feed] = []
        self._cuts_at_first = Pace._cuts
        self._has_whole_passes = False
        self._repeats = 0

    @property
    def has_epochs(self) -> bool:
        """Whether each step is a whole inner loop, which has answered for its own shapes."""
        return self._has_whole_passes or Pace._cuts != self._cuts_at_first

    def step(self, is_whole: bool = True) -> None:
        """A step that only adds to gradients is not whole, and is compared with no other."""
        self.steps += 1
        self.last = meter.read()
        self._is_whole = is_whole
        if self.steps == 1:
            self._warm = self.last
        if is_whole:
            self._whole_steps += 1
            self._readings.append(self.last)
        before, self._asked = self._asked, {feed: feed.asked for feed in feeds.all_feeds()}
        for feed, asked in self._asked.items():
            if asked == before.get(feed, 0) or feed in self.feeds:
                continue
            if feed.is_open:
                self.feeds.append(feed)
            elif self.steps > 1 and asked > before.get(feed, 0) + 1:
                self._has_whole_passes = True

    def cut(self) -> None:
        """Notes that the rest of the loop is being skipped."""
        Pace._cuts += 1
        progress.has_skipped = True

    def close(self) -> None:
        self._serve_as_usual()
        progress.hold(self, None)

    def may_skip(self, outlook: Outlook) -> bool:
        if outlook.steps_left is not None and outlook.steps_left < 1:
            return False
        is_long = self._is_long(outlook)
        if is_long:
            self._bring_largest_forward(outlook)
        # Later steps are judged less and less often, and all ranks judge the same ones.
        interval = 1 << max(0, self._whole_steps.bit_length() - 5)
        if not self._is_whole or self._whole_steps % interval:
            return False
        obstacle = self._obstacle(outlook) if is_long else None
        progress.hold(self, obstacle)
        if not self.poll.all_agree(is_long and not obstacle):
            return False
        self._doubt_growth(outlook)
        return True

    def _is_long(self, outlook: Outlook) -> bool:
        # Quick steps cost little to watch, and may show what happens only now and then.
        if self.last.seconds - (outlook.began or self._first.seconds) < SOON_SECONDS / 5:
            return False
        soon = SOON_SECONDS * outlook.patience
        if outlook.steps_left is None:
            return self.last.seconds - self._first.seconds >= soon
        # The first step may be slow for reasons of its own, such as compiling.
        start = self._warm if self.steps > 1 else self._first
        seconds_each = (self.last.seconds - start.seconds) / max(1, self.steps - 1)
        return seconds_each * self._all_steps_left(outlook) >= soon

    def _all_steps_left(self, outlook: Outlook) -> float:
        if outlook.steps_left is None:
            return math.inf
        return outlook.steps_left + (self.steps + outlook.steps_left) * (outlook.runs - 1)

    def _bring_largest_forward(self, outlook: Outlook) -> None:
        """Once the largest batch is all that comes, the loop is judged as one of fixed shapes."""
        for feed in self.feeds:
            if feed in self._surveyed or not feed.is_open:
                continue
            self._surveyed.append(feed)
            each = (feed.asked - self._asked_at_first.get(feed, 0)) / self.steps
            batches = math.ceil(each) * self._all_steps_left(outlook)
            if feed.serve_largest(None if math.isinf(batches) else int(batches)):
                self._awaited.append(feed)
                self._repeats = 0
        if not self._is_whole:
            return
        if self._awaited and all(feed.is_repeating for feed in self._awaited):
            self._awaited, self._repeats = [], 1
            self._readings.clear()
            self._readings.append(self.last)
        elif self._repeats:
            self._repeats += 1
            if self._repeats > _MOST_REPEATS:
                # The loop must run on, and what it keeps must have its true sizes.
                self._serve_as_usual()

    def _serve_as_usual(self) -> None:
        for feed in self._surveyed:
            feed.serve_as_usual()
        self._repeats = 0

    def _obstacle(self, outlook: Outlook) -> str | None:
        if self._awaited or len(self._surveyed) < len(self.feeds):
            return "The data set's largest batches are still to come."
        if len(self._readings) < FEWEST_STEPS or self.last.traffic == self._first.traffic:
            return TOO_FEW
        growth = self._growth()
        if growth and growth * self._all_steps_left(outlook) > TOLERATED_GROWTH:
            return _MEMORY_GROWS
        if self._shapes_vary() or any(feed.is_uneven for feed in self.feeds):
            return _SHAPES_VARY
        earlier = self._readings[-1 - self._window()]
        rise = max(self.last.peak - earlier.peak, self.last.reserved - earlier.reserved)
        if rise > (2 << 20 if growth else 0):
            return "The peak still rises from step to step."
        return outlook.objection()

    def _window(self) -> int:
        return len(self._readings) // 3

    def _growth(self) -> float:
        """Bytes a step, from the last third of the steps against the middle third."""
        window, held = self._window(), [reading.held for reading in self._readings]
        earlier, later = held[-2 * window : -window], held[-window:]
        growth = max(0, max(later) - max(earlier), min(later) - min(earlier)) / window
        return growth * self._whole_steps / self.steps

    def _shapes_vary(self) -> bool:
        if self.has_epochs:
            return False
        readings = list(self._readings)
        steps = list(zip(readings, readings[1:]))
        kinds: list[tuple[int, int]] = []
        for index, (before, after) in enumerate(steps):
            kind = (after.inputs - before.inputs, after.traffic - before.traffic)
            if not any(_are_alike(kind, known) for known in kinds):
                kinds.append(kind)
                # Steps may differ in turn, as with accumulation, but no kind may be new of late.
                if len(kinds) > _MOST_KINDS_OF_STEP or index > len(steps) // 4:
                    return True
        return False

    def _doubt_growth(self, outlook: Outlook) -> None:
        if self._growth():
            doubt_growth(self._growth(), self._all_steps_left(outlook), "a step")


def doubt_growth(each: float, times: float, occasion: str) -> None:
    total = math.ceil(each * times)
    text = f"Memory grows by {size_text(each)} {occasion}, so skipped steps add {size_text(total)}."
    progress.doubt(text, bytes=total)


class Occasion:
    """Something rare, such as evaluation, that is brought forward as often as it leaks."""

    def __init__(self, times: int) -> None:
        self.runs = 0
        self._times = times
        self._held_before = 0

    def is_due(self, pace: Pace) -> bool:
        """Asked before its first run, and again after each, at the loop's usual point."""
        growth, self._held_before = pace.last.held - self._held_before, pace.last.held
        left = self._times - self.runs
        if left <= 0:
            return False
        if self.runs and pace.poll.all_agree(growth * left <= TOLERATED_GROWTH):
            if growth > 0 and self.runs > 1:
                doubt_growth(growth, left, "at each rare step")
            if self.runs > 1 or pace.poll.all_agree(growth <= 0):
                return False
        self.runs += 1
        return True
