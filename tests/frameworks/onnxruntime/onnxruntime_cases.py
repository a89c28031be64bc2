"""onnxruntime programs that run out of memory, or do not. Usage: CASE [NAME=JSON]...

Names that a case does not take are the CUDA provider's options, or those of a run.
"""

import ctypes
import json
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper

MIB = 1 << 20
LAYER = "/encoder/layer.0/Add"


def model(nodes, inputs=(), initializers=()):
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "graph", inputs, [output], initializers)
    versions = [helper.make_opsetid("", 17)]
    return helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString()


def three_at_once(source):
    """Three tensors as large as `a` are alive together, and only one row comes out."""
    nodes = [
        source,
        helper.make_node("Sin", ["a"], ["b"]),
        helper.make_node("Add", ["a", "b"], ["c"], name=LAYER),
        helper.make_node("Gather", ["c", "first"], ["y"]),
    ]
    return nodes, [helper.make_tensor("first", TensorProto.INT64, [1], [0])]


def session_of(serialized, options):
    import onnxruntime

    providers = [("CUDAExecutionProvider", options)]
    session = onnxruntime.InferenceSession(serialized, providers=providers, enable_fallback=0)
    assert session.get_providers()[0] == "CUDAExecutionProvider"
    return session


def sized_by_input(options):
    """Gives a function of the size in MiB."""
    import onnxruntime

    run_options = onnxruntime.RunOptions()
    for name in [name for name in options if name.startswith("memory.")]:
        run_options.add_run_config_entry(name, options.pop(name))
    nodes, constants = three_at_once(helper.make_node("Expand", ["x", "row"], ["a"]))
    constants.append(helper.make_tensor("row", TensorProto.INT64, [2], [1, MIB // 4]))
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", 1])]
    session = session_of(model(nodes, inputs, constants), options)
    return lambda mib: session.run(None, {"x": np.ones((mib, 1), np.float32)}, run_options)


def once(mib, batch=False, **options):
    sized_by_input(options)(mib // 2 if batch else mib)
    print("done")


def rising(sizes, **options):
    run = sized_by_input(options)
    for mib in sizes:
        run(mib)


def serving(**options):
    """It answers an error for the requests that are too large, and goes on."""
    run = sized_by_input(options)
    for mib in (100, 9000, 100):
        try:
            run(mib)
            print("served", mib)
        except Exception as error:
            print("refused", mib, type(error).__name__)


def fixed_sizes(mib):
    source = helper.make_node("RandomUniform", [], ["a"], shape=[mib * MIB // 4])
    nodes, constants = three_at_once(source)
    return model(nodes, (), constants)


def repeated(mib, **options):
    """From its second run, a session first tries to take all of its tensors in one piece."""
    session = session_of(fixed_sizes(mib), options)
    for _ in range(3):
        session.run(None, {})
    print("done")


def loading(mib, **options):
    with open("weights.bin", "wb") as file:
        file.truncate(mib * MIB)
    weights = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[mib * MIB // 4])
    weights.data_location = TensorProto.EXTERNAL
    weights.external_data.add(key="location", value="weights.bin")
    index = helper.make_tensor_value_info("index", TensorProto.INT64, [1])
    nodes = [helper.make_node("Gather", ["w", "index"], ["y"])]
    Path("model.onnx").write_bytes(model(nodes, [index], [weights]))
    session_of("model.onnx", options)


def new_session_each_time(free=False, **options):
    sessions = []
    for _ in range(40):
        sessions.append(session_of(fixed_sizes(100), options))
        sessions[-1].run(None, {})
        if free:
            sessions.clear()


def through_the_c_api(mib):
    """As C++, C# and Java do. The numbers are places in OrtApi."""
    folder = Path(find_spec("onnxruntime").origin).parent / "capi"
    library = ctypes.CDLL(str(next(folder.glob("libonnxruntime.so.*"))))
    pointer, table = ctypes.c_void_p, ctypes.POINTER(ctypes.c_void_p)
    library.OrtGetApiBase.restype = table
    api = ctypes.CFUNCTYPE(table, ctypes.c_uint32)(library.OrtGetApiBase()[0])(17)

    def call(place, *arguments, result=pointer):
        return ctypes.CFUNCTYPE(result, *[pointer] * len(arguments))(api[place])(*arguments)

    environment, options, session, output = (pointer() for _ in range(4))
    serialized = fixed_sizes(mib)
    assert not call(3, 4, b"test", ctypes.byref(environment))
    assert not call(10, ctypes.byref(options))
    assert not library.OrtSessionOptionsAppendExecutionProvider_CUDA(options, 0)
    assert not call(8, environment, serialized, len(serialized), options, ctypes.byref(session))
    names = (ctypes.c_char_p * 1)(b"y")
    for _ in range(2):
        status = call(9, session, None, None, None, 0, names, 1, ctypes.byref(output))
        for _ in range(3):
            print(call(2, status, result=ctypes.c_char_p).decode()[:40])
        call(93, status, result=None)


if __name__ == "__main__":
    case, *knobs = sys.argv[1:]
    pairs = (knob.split("=", 1) for knob in knobs)
    globals()[case](**{name: json.loads(value) for name, value in pairs})
