"""Every check, in the order in which they run: the quick ones first, to save time for the rest."""

from gpu.checks import driver, frameworks, last, pytorch, runtime, sharing, workloads, xla
from gpu.machine import Check

CHECKS = [
    value
    for module in (driver, runtime, workloads, pytorch, sharing, frameworks, xla, last)
    for value in vars(module).values()
    if isinstance(value, Check)
]
