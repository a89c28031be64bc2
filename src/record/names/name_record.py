"""Writes the name of one block to the trace."""

from __future__ import annotations

from collections.abc import Sequence

import native
from heap import Path

# As enum trace_name_flag has them.
IS_PARTIAL, THROUGH_GRAPH, THROUGH_TRACEBACK, IN_CYCLE = 1, 2, 4, 8
IS_UNUSED, IS_SLIVER, IS_UNTRAINED = 16, 32, 64

# Why the names may be incomplete.
OUT_OF_TIME = "the time limit was reached"
OUT_OF_ROOM = "only the largest tensors' names fit in the trace"
TOO_MANY_OBJECTS = "the program has more objects than could be searched"


def write_name(
    address: int,
    *,
    name: str,
    holder: Path | None,
    dtype: str,
    sizes: Sequence[int],
    flags: dict[int, object],
    role: str = "",
    alias: str = "",
    module: str = "",
    saved_by: str = "",
) -> bool:
    """Each flag is set if its value is true. Returns whether there is room for more."""
    flags = {
        **flags,
        THROUGH_TRACEBACK: holder and holder.through_traceback,
        IN_CYCLE: holder and holder.in_cycle,
    }
    path, scope = (holder.holder, holder.scope) if holder else ("", "")
    texts = (role, dtype, name, alias, module, path, scope, saved_by)
    return native.emit(
        address,
        sum(flag for flag, holds in flags.items() if holds),
        list(sizes),
        [text.encode("utf-8", "backslashreplace") for text in texts],
    )
