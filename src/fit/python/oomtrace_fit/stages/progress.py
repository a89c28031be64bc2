"""This process's `progress` notes."""

from __future__ import annotations

import atexit
import collections
import contextlib
import sys
import time
from typing import Callable, Iterator

from oomtrace_fit import notes
from oomtrace_fit.stages import meter, optimizers

NOT_ENDED = "The program has not ended, and what it does next is not known."
_FREE_NOTES = 200
_LATER_INTERVAL_NS = 500_000_000


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


class Progress:
    def __init__(self) -> None:
        self.stage = ""
        self.counts: collections.Counter[str] = collections.Counter({"training step": 0})
        self.remarks: dict[str, str] = {}
        self.missed: set[str] = set()
        self.reasons: dict[object, str] = {}
        self.is_settled = False
        self.has_skipped = False
        self.has_skipped_training = False
        """In a plain loop, whose plan is not announced."""
        self.unrun_loaders: dict[int, dict[str, object]] = {}
        """Where each was made, by its data set, since frameworks copy loaders."""
        self.announcers: list[Callable[[], None]] = []
        self._since_ns = 0
        self._peak_before = 0
        self._is_written = True
        self._written = 0
        self._written_ns = 0
        self._doubts: set[str] = set()

    def enter(self, stage: str) -> None:
        """Past its first notes a run writes few, but always that of a stage that set a peak."""
        if stage == self.stage:
            return
        peak = meter.read().peak
        if not self._is_written and peak > self._peak_before:
            self.write()
        self.stage, self._peak_before, self._since_ns = stage, peak, time.monotonic_ns()
        self._write_if_due()

    @contextlib.contextmanager
    def announcing(self, on_module_call: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Within this, a framework names the stages."""
        self.announcers.append(on_module_call)
        try:
            yield
        finally:
            self.announcers.remove(on_module_call)

    def hold(self, holder: object, reason: str | None) -> None:
        """Gives, or with None withdraws, one holder's reason why the peak may still rise."""
        if self.reasons.get(holder) == reason:
            return
        if reason:
            self.reasons[holder] = reason
        else:
            del self.reasons[holder]
        self._write_if_due()

    def settle(self, is_settled: bool) -> None:
        if is_settled != self.is_settled:
            self.is_settled = is_settled
            self.write()

    def doubt(self, text: str, grave: bool = False, **fields: object) -> None:
        if text not in self._doubts:
            self._doubts.add(text)
            notes.write("doubt", text=text, grave=grave, **fields)

    def _write_if_due(self) -> None:
        self._is_written = False
        is_late = time.monotonic_ns() - self._written_ns > _LATER_INTERVAL_NS
        if self._written < _FREE_NOTES or is_late:
            self.write()

    def write(self) -> None:
        self._is_written, self._written_ns = True, time.monotonic_ns()
        self._written += 1
        seen = [plural(count, noun) for noun, count in self.counts.items() if count]
        lacks_evaluation = self.counts["training step"] and not self.counts["evaluation"]
        reasons = list(dict.fromkeys(self.reasons.values())) or [NOT_ENDED]
        notes.write(
            "progress",
            stage=self.stage,
            time_ns=self._since_ns,
            seen=[*seen, *self.remarks.values()],
            unsettled=[] if self.is_settled else reasons,
            missed=["evaluation"] * bool(lacks_evaluation) + sorted(self.missed),
        )

    def finish(self) -> None:
        if self.has_skipped and hasattr(sys, "last_value"):
            text = "The program failed after a loop of it was cut short, which may be the cause."
            self.doubt(text, grave=True)
        if self.has_skipped_training and self.unrun_loaders:
            text = "A DataLoader never ran, and the steps that were skipped may have used it."
            self.doubt(
                text, not self.counts["evaluation"], **next(iter(self.unrun_loaders.values()))
            )
        for place in optimizers.idle() if self.has_skipped_training else ():
            text = "This optimizer took no step, and the steps that were skipped may have used it."
            self.doubt(text, True, **place)
        if optimizers.are_all_idle():
            self.missed.add("training")
        self.write()


progress = Progress()
atexit.register(progress.finish)
