"""Keeps a dry run from reporting or uploading, and tells the sandbox what it cannot see."""

from oomtrace_fit.guards import clients, downloads, failures, hub, renames, storage, trackers


def install() -> None:
    for part in (clients, downloads, failures, hub, renames, storage, trackers):
        part.install()
