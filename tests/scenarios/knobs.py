"""A scenario's command line: the name of a function, then NAME=JSON for each of its parameters."""

import json
import os
import sys


def run_case(cases):
    name, *knobs = sys.argv[1:]
    pairs = (knob.split("=", 1) for knob in knobs)
    cases[name](**{key: json.loads(value) for key, value in pairs})
    # PyTorch can abort if Python shuts down while the backward thread is still letting go.
    sys.stdout.flush()
    os._exit(0)
