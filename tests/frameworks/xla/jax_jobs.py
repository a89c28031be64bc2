"""Runs jax_cases.py with a real JAX on the simulated card."""

import json
from pathlib import Path

from diagnosis import Job
from frameworks.other_pythons import python_of
from harness import run

CASES = Path(__file__).with_name("jax_cases.py")
NEWEST, OLDER = "0.12.1", "0.10.2"
PRELOAD = ["libruntime.so", "libjax_machine.so"]
SETTINGS = {
    "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": 1,  # which would ask for CUPTI
    "JAX_PLATFORMS": "cuda,cpu",  # so that it cannot pass on the CPU alone
    "XLA_FLAGS": "--xla_gpu_autotune_level=0",
    "TF_CPP_MIN_LOG_LEVEL": 3,  # its lines have the time in them
    "OMP_NUM_THREADS": 1,
}


def jax_python(release):
    return python_of(f"jax-{release}")


def jax_job(release, case, knobs=None, **settings):
    def start(folder, knobs, settings):
        arguments = (f"{name}={json.dumps(value)}" for name, value in knobs.items())
        settings = {
            **SETTINGS,
            "SIMGPU_CARDS_MIB": 16384,
            "SIMGPU_STATE": folder / "cards",
            **settings,
            "preload": [*PRELOAD, *settings["preload"]],
        }
        return run(folder, jax_python(release), CASES, case, *arguments, **settings)

    return Job(start, knobs or {}, settings)
