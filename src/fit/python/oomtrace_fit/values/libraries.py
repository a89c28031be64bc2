"""Where a library's own decisions need more than operators can give."""

from __future__ import annotations

from typing import Any

import torch

from oomtrace_fit import imports


def _never_end_early(stopping_criteria: Any) -> None:
    """The real model may go on to the greatest length, so no token ends the text."""

    def is_done(self: Any, input_ids: Any, *args: Any, **kwargs: Any) -> Any:
        return input_ids.new_zeros(input_ids.shape[0], dtype=torch.bool)

    for name in ("EosTokenCriteria", "StopStringCriteria"):
        if hasattr(stopping_criteria, name):
            getattr(stopping_criteria, name).__call__ = is_done


def install() -> None:
    torch.distributions.Distribution.set_default_validate_args(False)
    imports.after_import("transformers.generation.stopping_criteria", _never_end_early)
