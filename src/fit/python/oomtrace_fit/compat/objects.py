"""Pickles that ranks send one another pass through the card, and must arrive whole at any size."""

from __future__ import annotations

import functools
from typing import Any, Callable

_SENDERS = (
    "all_gather_object",
    "gather_object",
    "broadcast_object_list",
    "scatter_object_list",
    "send_object_list",
    "recv_object_list",
)
_NO_LIMIT = 1 << 62


def _copy_limit() -> Any:
    """The calling thread's, in the simulated driver."""
    import ctypes  # here, since most Pythons have no use for it

    find = ctypes.CDLL("libcuda.so.1").simgpu_copy_limit
    find.restype = ctypes.POINTER(ctypes.c_size_t)
    return find().contents


def _with_real_copies(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def send(*arguments: Any, **options: Any) -> Any:
        limit = _copy_limit()
        usual, limit.value = limit.value, _NO_LIMIT
        try:
            return function(*arguments, **options)
        finally:
            limit.value = usual

    return send


def send_whole(c10d: Any) -> None:
    for name in _SENDERS:
        if hasattr(c10d, name):
            setattr(c10d, name, _with_real_copies(getattr(c10d, name)))


def is_sending() -> bool:
    """Whether this thread is passing pickles, so that its copies and messages are all real."""
    return bool(_copy_limit().value == _NO_LIMIT)
