"""Names the stages of transformers' `generate`, which always runs to its end."""

from __future__ import annotations

import contextlib
import itertools
from typing import Any, Iterator

from oomtrace_fit.stages import hooks
from oomtrace_fit.stages.progress import progress


@contextlib.contextmanager
def _generating(model: Any) -> Iterator[None]:
    outer = progress.stage if progress.announcers else None
    stages = itertools.chain(["prefill"], itertools.repeat("decoding"))
    progress.hold(stages, "Generation has not ended, and its cache grows with each token.")
    try:
        with progress.announcing(lambda: progress.enter(next(stages))):
            yield
    finally:
        progress.hold(stages, None)
    progress.counts["generation"] += 1
    progress.enter(outer or "after generation")


def watch(module: Any) -> None:
    hooks.surround(module.GenerationMixin, "generate", _generating)
