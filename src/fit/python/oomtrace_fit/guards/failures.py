"""Tells the sandbox when a program dies of it, so that the user is told why."""

import atexit
import sys

from oomtrace_fit.guards import journal

# By their text, since a worker's exception reaches its parent as text.
SIGNS = {
    "lacked-network": (
        "OfflineModeIsEnabled",
        "LocalEntryNotFoundError",
        "offline mode",
        "Network is unreachable",
        "Temporary failure in name resolution",
        "Name or service not known",
        "ProxyError",
    ),
    "refused": (
        "Read-only file system",
        "Value too large for defined data type",
        "Device or resource busy",
        "Invalid cross-device link",
    ),
}


def _explain_uncaught_exception() -> None:
    error = getattr(sys, "last_value", None)
    if error is None:
        return
    import traceback

    text = "".join(traceback.format_exception(type(error), error, None, limit=0))
    for kind, signs in SIGNS.items():
        if any(sign in text for sign in signs):
            journal.write(kind)


def install() -> None:
    atexit.register(_explain_uncaught_exception)  # the program may replace sys.excepthook
