"""Uses ggml through ctypes: ggml_copies.py CASE LIBRARY OTHER."""

import _ctypes
import ctypes
import sys
from pathlib import Path

POINTER = ctypes.c_void_p


class Start(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_size_t), ("buffer", POINTER), ("is_empty", ctypes.c_bool)]


def call(library, name, *arguments):
    function = getattr(library, name)
    function.restype = POINTER
    return POINTER(function(*arguments))


def reserve(ggml):
    """ggml_gallocr_reserve ends in a call of a hooked function."""
    context = call(ggml, "ggml_init", Start(1 << 24, None, True))
    tensor = call(ggml, "ggml_new_tensor_1d", context, 0, ctypes.c_int64(1000))
    graph = call(ggml, "ggml_new_graph", context)
    call(ggml, "ggml_build_forward_expand", graph, call(ggml, "ggml_add", context, tensor, tensor))
    allocator = call(ggml, "ggml_gallocr_new", call(ggml, "ggml_backend_cpu_buffer_type"))
    call(ggml, "ggml_gallocr_reserve", allocator, graph)
    print(call(ggml, "ggml_gallocr_get_buffer_size", allocator, 0).value)


case, path, other = sys.argv[1:]
first = ctypes.CDLL(path)
reserve(first)
if case == "closed":
    _ctypes.dlclose(first._handle)
    print("libggml-base" in Path("/proc/self/maps").read_text())
else:
    second = ctypes.CDLL(other, ctypes.RTLD_GLOBAL if case == "global" else ctypes.RTLD_LOCAL)
    reserve(second)
    reserve(first)
