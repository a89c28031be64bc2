"""Lets PyTorch's backward threads go idle before Python shuts down.

One that still needs the GIL by then aborts the process, traced or not. A busy machine shows it.
"""

import atexit
import time
from pathlib import Path


def is_busy(thread):
    try:
        name, _, rest = (thread / "stat").read_text().rpartition(") ")
    except OSError:  # it has ended
        return False
    return "pt_autograd" in name and not rest.startswith("S")


@atexit.register
def wait_for_backward_threads():
    idle_turns = 0
    while idle_turns < 3:
        time.sleep(0.006)  # longer than a thread waits for the GIL at a time
        busy = any(map(is_busy, Path("/proc/self/task").iterdir()))
        idle_turns = 0 if busy else idle_turns + 1
