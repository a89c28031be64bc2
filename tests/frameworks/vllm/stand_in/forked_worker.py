"""Forks a worker that uses the card, and fails if asked to. Needs no PyTorch."""

import importlib
import logging
import os
import sys
from ctypes import CDLL, byref, c_uint64

logger = logging.getLogger("vllm.v1.executor.multiproc_executor")
importlib.import_module("vllm.platforms")


def work():
    driver, handle = CDLL("libcuda.so.1"), c_uint64()
    driver.cuInit(0)
    driver.cuDevicePrimaryCtxRetain(byref(handle), 0)
    driver.cuCtxSetCurrent(handle)
    try:
        if driver.cuMemAlloc_v2(byref(handle), c_uint64(int(sys.argv[1]) << 20)):
            raise RuntimeError("GPU driver error 2: out of memory")
    except RuntimeError:
        logger.exception("WorkerProc failed.")


if worker := os.fork():
    print(worker, flush=True)
    print(os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1]), flush=True)
else:
    work()
    os._exit(0)
