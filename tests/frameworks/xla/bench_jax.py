"""What the feed adds to a loop of small steps, as a ratio within one run of this script.

The simulated card takes no time, so the loop is all dispatch: the worst case for the ratio.
"""

import tempfile
from pathlib import Path

from frameworks.other_pythons import untraced
from frameworks.xla.jax_jobs import NEWEST, jax_job

TURNS = 5


def main():
    print("| Arrays in and out | Untraced, µs a step | Traced | Ratio |\n|---|---|---|---|")
    for arrays in (1, 100):
        job = jax_job(NEWEST, "small_steps", {"arrays": arrays})
        best = {}
        for _ in range(TURNS):
            for name, one in (("plain", untraced(job)), ("traced", job)):
                with tempfile.TemporaryDirectory() as folder:
                    seconds = one.run(Path(folder)).witness()["seconds"]
                best[name] = min(seconds, best.get(name, seconds))
        plain, traced = best["plain"] * 1e6, best["traced"] * 1e6
        print(f"| {arrays} | {plain:.1f} | {traced:.1f} | {traced / plain:.2f} |")


if __name__ == "__main__":
    main()
