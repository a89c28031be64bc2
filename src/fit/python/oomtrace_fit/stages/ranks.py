"""Makes the ranks of a job decide alike, through their store, which takes no GPU memory."""

from __future__ import annotations

import collections
import time

import torch

_WAIT_SECONDS = 20.0

_polls: collections.Counter[str] = collections.Counter()


def are_several() -> bool:
    group = torch.distributed
    if not (group.is_available() and group.is_initialized()):
        return False
    return bool(group.get_world_size() > 1 and group.get_backend() != "fake")


class Poll:
    """A series of votes about one run of a loop, which each rank must hold in the same order."""

    _lonely: set[str] = set()  # noqa: RUF012

    def __init__(self, loop: str) -> None:
        _polls[loop] += 1
        self._loop = loop
        self._key = f"oomtrace/{loop}/{_polls[loop]}"
        self._votes = 0

    def all_agree(self, mine: bool) -> bool:
        if not are_several() or self._loop in self._lonely:
            return mine
        store = torch.distributed.distributed_c10d._get_default_store()
        voters, vote = f"{self._key}/voters", f"{self._key}/{self._votes}"
        store.add(voters, int(self._votes == 0))
        self._votes += 1
        is_unanimous = mine and store.add(f"{vote}/yes", 1) == torch.distributed.get_world_size()
        if mine and not is_unanimous:
            deadline = time.monotonic() + _WAIT_SECONDS
            while not store.check([vote]) and time.monotonic() < deadline:
                time.sleep(0.005)
        # The first outcome to be stored stands for all, so a wait that ran out splits nobody.
        outcome = store.compare_set(vote, "", "yes" if is_unanimous else "no")
        if mine and store.add(voters, 0) == 1:
            self._lonely.add(self._loop)  # such as an evaluation on the first rank alone
            return True
        return bool(outcome == b"yes")
