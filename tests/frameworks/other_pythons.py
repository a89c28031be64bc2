"""Jobs in the environments of CuPy and onnxruntime, whose scripts take NAME=JSON parameters."""

import json
import os
from dataclasses import replace

from diagnosis import Job
from harness import BUILD, PYTHONS, run

CACHE = PYTHONS.parent


def python_of(environment):
    return CACHE / environment / "bin/python"


def library_path(environment, *first):
    """The simulator's libraries, and then NVIDIA's from that environment."""
    nvidias = sorted((CACHE / environment).glob("lib/python*/site-packages/nvidia/*/lib"))
    return os.pathsep.join(map(str, [*first, BUILD / "sim", BUILD / "tests", *nvidias]))


def job_in(environment, script, case, knobs=None, **settings):
    def start(folder, knobs, settings):
        # onnxruntime opens cuDNN by name.
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "libcudnn.so.9").symlink_to(BUILD / "sim/libruntime.so")
        arguments = (f"{name}={json.dumps(value)}" for name, value in knobs.items())
        settings = {
            **settings,
            "preload": ["libruntime.so", *settings["preload"]],
            "LD_LIBRARY_PATH": library_path(environment, BUILD / "lib", folder),
            "ORT_DISABLE_TELEMETRY": 1,
        }
        return run(folder, python_of(environment), script, case, *arguments, **settings)

    return Job(start, knobs or {}, settings)


def untraced(job):
    return replace(job, settings={**job.settings, "traced": False})
