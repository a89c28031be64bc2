"""Takes a scenario, and the arguments of LLM as JSON."""

import json
import os
import signal
import sys
import time
from pathlib import Path

import torch
from vllm.entrypoints import LLM

GIB = 1 << 30


def generate(llm):
    llm.call("execute_model")


def overrun(llm):
    llm.call("execute_model", 3 * GIB)


def leak(llm):
    while True:
        llm.call("execute_model", 0, GIB // 16)


def train(_):
    return torch.empty(4 * GIB, dtype=torch.uint8, device="cuda")


def train_between(llm):
    llm.call("sleep")
    kept = train(llm)
    llm.call("wake_up")
    del kept


def command_lines():
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            yield path.read_text(errors="replace")
        except OSError:
            continue


def die_in_naming(event, _):
    """As a parent that has lost patience would have it, once an analyser stands by."""
    while event == "gc.get_objects":
        if any("--live-stand-by" in line and os.getcwd() in line for line in command_lines()):
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.01)


if __name__ == "__main__":
    if os.environ.get("DIE_IN_NAMING"):
        sys.addaudithook(die_in_naming)
    globals()[sys.argv[1]](LLM(**json.loads(sys.argv[2])))
    print("finished")
