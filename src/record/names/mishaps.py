"""Keeps one error from costing all the names."""

from __future__ import annotations

from types import TracebackType

from objects import of_class


class Mishaps:
    """An error in a `with` block of this costs only that block. The first one is remembered."""

    def __init__(self) -> None:
        self.first = ""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type | None, _: object, trace: TracebackType | None) -> bool:
        if kind is None or trace is None or kind is TimeoutError:
            return False
        while trace.tb_next:
            trace = trace.tb_next
        place = f"{trace.tb_frame.f_code.co_filename}:{trace.tb_lineno}"
        self.first = self.first or f"naming met {of_class(kind, '__name__')} at {place}"
        return True
