"""Notes the settings that the program reads from its environment by name."""

from __future__ import annotations

import os
from typing import Any, Iterator

from oomtrace_fit import notes


def watch(settings: dict[str, str]) -> None:
    environ: Any = type(os.environ)
    get, list_names = environ.__getitem__, environ.__iter__
    unread = dict(settings)
    # A copy of the environment looks each name up too, but with the very object that the listing
    # gave it. The join makes an object that no other code has.
    listed = {name: "".join([name, ""]) for name in settings}

    def listing(self: Any) -> Iterator[Any]:
        return (listed.get(name, name) for name in list_names(self))

    def getting(self: Any, name: Any) -> Any:
        value = get(self, name)
        if unread.get(name) == value and name is not listed[name]:
            unread.pop(name, None)
            notes.write("setting", name=name, owner="the environment")
        return value

    environ.__iter__, environ.__getitem__ = listing, getting
