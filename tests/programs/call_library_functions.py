"""Calls the functions that stdin declares, as JSON, and prints what each returned and wrote.

Each number is 3, and each pointer has a buffer of its own that is full of 7s.
"""

import ctypes
import json
import sys

FILLING = [7] * 16


def call(function, parameters):
    buffers = {each: (ctypes.c_int * 16)(*FILLING) for each in parameters if is_pointer(each)}
    status = function(*(buffers.get(each, ctypes.c_int64(3)) for each in parameters))
    written = {each: list(buffer) for each, buffer in buffers.items() if list(buffer) != FILLING}
    return {"status": status, "written": written}


def is_pointer(parameter):
    return any(mark in parameter for mark in ("*", "Handle_t", "Descr_t", "Info_t"))


stand_ins = ctypes.CDLL("libruntime.so")
declared = json.load(sys.stdin)
print(json.dumps({name: call(stand_ins[name], declared[name]) for name in declared}))
