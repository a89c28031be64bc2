"""Allocates from many kinds of frame, and prints the interpreter's own stack for each size.

It runs on every Python from 3.8, and needs only ctypes, which releases the GIL for each call.
"""

import asyncio
import ctypes
import itertools
import json
import sys
import threading

driver = ctypes.CDLL("libcuda.so.1")
context = ctypes.c_void_p()
driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
sizes = itertools.count(1000)
lock = threading.Lock()
expected = {}


def note(size):
    frame, stack = sys._getframe(1), []
    while frame:
        code = frame.f_code
        stack.append({"file": code.co_filename, "line": frame.f_lineno, "function": code.co_name})
        frame = frame.f_back
    expected[size] = stack
    return ctypes.c_size_t(size)


def allocate():
    driver.cuCtxSetCurrent(context)
    with lock:
        size = next(sizes)
    assert driver.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), note(size)) == 0


def generator():
    allocate()
    yield
    allocate()


async def coroutine():
    await asyncio.sleep(0)
    allocate()


class Layer:
    def __init__(self):
        allocate()

    @property
    def weight(self):
        return [allocate() for _ in range(2)]


def spread_over_lines(depth):
    try:
        for _ in range(2):
            max(
                [0, 1],
                key=lambda item: allocate() or item,
            )
        raise KeyError
    except KeyError:
        allocate()
    finally:
        if depth:
            spread_over_lines(depth - 1)


def compiled(name, file, blank_lines=0, statements=0):
    body = "\n" * blank_lines + "    value = [1, len('x')]\n" * statements
    scope = {"allocate": allocate}
    exec(compile(f"def {name}():\n{body}    allocate()\n", file, "exec"), scope)
    return scope[name]


def exercise():
    list(generator())
    asyncio.run(coroutine())
    spread_over_lines(3)
    for _ in range(60):  # often enough for the interpreter to specialise the calls
        assert Layer().weight
    compiled("größe", "données/modèle.py")()
    compiled("训练", "模型/Привет.py")()
    compiled("𠮷", "🔥 fire.py")()
    compiled("far_down", "long.py", blank_lines=70000, statements=300)()
    for index in range(100):  # short-lived code objects, which share addresses
        compiled(f"step_{index % 7}", "cell.py", blank_lines=index)()


exercise()
threads = [threading.Thread(target=exercise) for _ in range(3)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(json.dumps(expected))
