"""Jobs in the environments of CuPy and onnxruntime, whose scripts take NAME=JSON parameters."""

import json
import os
from dataclasses import replace

from diagnosis import Job
from harness import BUILD, PYTHONS, run

CACHE = PYTHONS.parent


def job_in(environment, script, case, knobs=None, **settings):
    def start(folder, knobs, settings):
        libraries = sorted((CACHE / environment).glob("lib/python*/site-packages/nvidia/*/lib"))
        # onnxruntime opens cuDNN by name.
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "libcudnn.so.9").symlink_to(BUILD / "sim/libruntime.so")
        search = [BUILD / "lib", BUILD / "sim", BUILD / "tests", folder, *libraries]
        arguments = (f"{name}={json.dumps(value)}" for name, value in knobs.items())
        settings = {
            **settings,
            "preload": ["libruntime.so", *settings["preload"]],
            "LD_LIBRARY_PATH": os.pathsep.join(map(str, search)),
            "ORT_DISABLE_TELEMETRY": 1,
        }
        return run(folder, CACHE / environment / "bin/python", script, case, *arguments, **settings)

    return Job(start, knobs or {}, settings)


def untraced(job):
    return replace(job, settings={**job.settings, "traced": False})
