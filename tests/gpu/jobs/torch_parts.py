"""What the PyTorch jobs share."""

import os
import shutil
import sysconfig

import torch
from libcuda import NO_CARD_HAS


def take(size):
    return torch.empty(size, dtype=torch.uint8, device="cuda")


def fail():
    take(NO_CARD_HAS)


def what_triton_lacks():
    """It builds its launcher in C as it runs."""
    if not any(map(shutil.which, [os.getenv("CC", "gcc"), "clang"])):
        return "a C compiler"
    if not os.path.exists(f"{sysconfig.get_path('include')}/Python.h"):
        return "Python.h"
    return "compute capability 8.0" if torch.cuda.get_device_capability() < (8, 0) else None
