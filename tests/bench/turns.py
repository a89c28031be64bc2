"""Has processes take turns at the same work, so that a change in the machine's speed hits all."""

import random
import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

Samples = dict[str, list[float]]


class Worker:
    """A running workload.py."""

    def __init__(self, folder: Path, env: Mapping[str, str], *arguments: str) -> None:
        command = [sys.executable, str(Path(__file__).with_name("workload.py")), *arguments]
        self.process = subprocess.Popen(
            command, cwd=folder, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def ask(self, name: str, count: int) -> float:
        assert self.process.stdin
        assert self.process.stdout
        print(name, count, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            raise ChildProcessError(f"the workload ended with {self.process.wait()} in {name}")
        return float(answer)

    def close(self) -> None:
        self.process.communicate()


def take_turns(names: Sequence[str], measure: Callable[[str], float], rounds: int) -> Samples:
    order = random.Random(1)
    samples: Samples = {name: [] for name in names}
    for _ in range(rounds):
        for name in order.sample(names, len(names)):
            samples[name].append(measure(name))
    return samples


def ratios(samples: Samples, name: str, base: str = "untraced") -> list[float]:
    return [one / other for one, other in zip(samples[name], samples[base], strict=True)]


def added(samples: Samples, name: str, base: str = "untraced") -> list[float]:
    return [one - other for one, other in zip(samples[name], samples[base], strict=True)]


def spread(values: Sequence[float], unit: str, scale: float = 1, digits: int = 2) -> str:
    """The median, and the quartiles."""
    low, middle, high = (f"{q * scale:.{digits}f}" for q in statistics.quantiles(values, n=4))
    return f"{middle}{unit} ({low} to {high})"
