"""Uses libllama as llama-cpp-python does: embedding_llama.py LIBRARY MODEL NAME=VALUE..."""

import ctypes
import sys


class Params(ctypes.Structure):
    """Larger than either of llama.cpp's, which does no harm on the stack."""

    _fields_ = [("words", ctypes.c_int32 * 64)]


library, path, *assignments = sys.argv[1:]
given = {name: int(value) for name, value in (item.split("=") for item in assignments)}
llama = ctypes.CDLL(library)
llama.llama_model_default_params.restype = llama.llama_context_default_params.restype = Params
llama.llama_model_load_from_file.restype = llama.llama_init_from_model.restype = ctypes.c_void_p

model_params, params = llama.llama_model_default_params(), llama.llama_context_default_params()
model_params.words[4] = given.get("n_gpu_layers", 99)
params.words[0] = given["n_ctx"]
model = llama.llama_model_load_from_file(path.encode(), model_params)
for _ in range(given.get("contexts", 1)):
    if not model or not llama.llama_init_from_model(ctypes.c_void_p(model), params):
        print("caught")
        break
