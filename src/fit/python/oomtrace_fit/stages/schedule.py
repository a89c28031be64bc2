"""Shortens the loops of frameworks that announce their plan and have controls for it."""

from __future__ import annotations

import enum

from oomtrace_fit.stages.pace import Occasion, Outlook, Pace
from oomtrace_fit.stages.progress import plural, progress


class Order(enum.Enum):
    GO_ON = enum.auto()
    EVALUATE = enum.auto()
    STOP = enum.auto()


class Training:
    """Steady steps; then evaluation and a step after it, until they leak no more; then the end."""

    def __init__(self, name: str) -> None:
        self.pace = Pace(name)
        self.is_cut = False
        self._evaluation: Occasion | None = None

    def after_step(self, outlook: Outlook, evaluations_left: int) -> Order:
        self.pace.step()
        if self.is_cut:
            return Order.STOP
        if not self._evaluation:
            is_to_come = evaluations_left and not progress.counts["evaluation"]
            progress.hold(self, "Evaluation is still to come." if is_to_come else None)
            if not self.pace.may_skip(outlook):
                return Order.GO_ON
            self._evaluation = Occasion(evaluations_left)
        if self._evaluation.is_due(self.pace):
            progress.remarks["evaluation"] = "a step after an early evaluation"
            return Order.EVALUATE
        self.is_cut = True
        self.pace.cut()
        left = plural(outlook.steps_left, "step") if outlook.steps_left else "the rest"
        progress.remarks["training"] = f"the end of training ({left} skipped)"
        progress.hold(self, None)
        return Order.STOP

    def close(self) -> None:
        self.pace.close()
        progress.hold(self, None)


class Evaluation:
    def __init__(self, name: str) -> None:
        self._pace = Pace(name)
        self._is_cut = False

    def after_batch(self, outlook: Outlook) -> None:
        self._pace.step()
        can_end = self._pace.feeds and all(feed.ends for feed in self._pace.feeds)
        if not self._is_cut and self._pace.may_skip(outlook) and can_end:
            self._is_cut = True
            self._pace.cut()
            progress.remarks["batches"] = "a shortened evaluation"
            for feed in self._pace.feeds:
                feed.end_pass()

    def close(self) -> None:
        self._pace.close()
