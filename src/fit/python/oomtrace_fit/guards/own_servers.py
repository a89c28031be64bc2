"""Tells a server that the trial started from one of the user's, which may be on loopback too."""

from __future__ import annotations

import contextlib
import os
from typing import Iterator

LISTENING = "0A"


def _sockets_listening_on(port: int) -> set[str]:
    sockets = set()
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with contextlib.suppress(OSError), open(table) as lines:
            for fields in map(str.split, lines):
                if fields[3] == LISTENING and fields[1].endswith(f":{port:04X}"):
                    sockets.add(f"socket:[{fields[9]}]")
    return sockets


def _trial_processes() -> list[str]:
    children: dict[str, list[str]] = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as stat:
            parent = stat.read().rpartition(b")")[2].split()[1]
            children.setdefault(parent.decode(), []).append(pid)
    family = [os.environ.get("OOMTRACE_FIT_WARDEN") or str(os.getpid())]
    for member in family:
        family += children.pop(member, [])
    return family


def _open_files(pid: str) -> Iterator[str]:
    with contextlib.suppress(OSError):
        for descriptor in os.listdir(f"/proc/{pid}/fd"):
            with contextlib.suppress(OSError):
                yield os.readlink(f"/proc/{pid}/fd/{descriptor}")


def _is_this_machine(host: str) -> bool:
    import socket

    try:
        family, kind, _, _, address = socket.getaddrinfo(host.strip("[]"), 0)[0]
        with socket.socket(family, kind) as probe:
            probe.bind(address)
    except OSError:
        return False
    return True


def is_own(host: str, port: int) -> bool:
    sockets = _sockets_listening_on(port)
    return (
        bool(sockets)
        and any(not sockets.isdisjoint(_open_files(pid)) for pid in _trial_processes())
        and _is_this_machine(host)
    )
