"""Reports blocks as PyTorch does, from code objects that look alike, and prints the interpreter's
own stack for each size. Sizes alternate between two cards. It runs on every Python from 3.8."""

import _imp
import itertools
import sys
import threading

REPORTING = """
import ctypes, json, sys
ctypes.CDLL("libc10_renamed.so", ctypes.RTLD_GLOBAL)
report = ctypes.CDLL(None)["_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"]
report.argtypes = [ctypes.c_int64] * 5

def note(size):
    frame, stack = sys._getframe(1), []
    while frame:
        code = frame.f_code
        stack.append({"file": code.co_filename, "line": frame.f_lineno, "function": code.co_name})
        frame = frame.f_back
    print(json.dumps([size, stack]), flush=True)
    return size

def allocate(size):
    report(size << 16, note(size), 0, 0, 1 | size % 2 << 8)

def churn(size):
    report(1 << 40, size, 0, 0, 1)
    report(1 << 40, -size, 0, 0, 1)
"""
scope = {}
exec(REPORTING, scope)
sizes = itertools.count(1000)


def template(action, size):
    action(size)


def call(action="allocate", **changes):
    """Returns the function, whose code differs from the template's only in `changes`."""
    function = type(template)(template.__code__.replace(**changes), {})
    function(scope[action], next(sizes) if action == "allocate" else 512)
    return function


def differ_in_one_field():
    table = "co_linetable" if sys.version_info >= (3, 10) else "co_lnotab"
    lower = compile("def template(action, size):\n\n\n    action(size)", "", "exec").co_consts[0]
    changes = [
        {"co_name": "templatf"},
        {"co_filename": __file__[:-1] + "x"},
        {"co_firstlineno": 7},
        {table: getattr(lower, table)},
    ]
    addresses = [id(call(**each).__code__) for change in changes * 5 for each in ({}, change)]
    assert len(set(addresses)) < len(addresses) or "free-threading" in sys.version


def rename_a_live_file():
    function = call()
    for name in ("one.py", "two.py"):
        _imp._fix_co_filename(function.__code__, name)
        function(scope["allocate"], next(sizes))


def overfill():
    """More than the recorder's tables hold, and than a small trace does."""
    alive = [call("churn", co_firstlineno=1 + line) for line in range(20000)]
    for function in alive[::1000]:
        function(scope["allocate"], next(sizes))


def run_in_new_interpreters():
    """Each numbers its code objects from 1 again."""
    import _interpreters

    for blank_lines in range(1, 5):
        interpreter = _interpreters.create()
        source = REPORTING + "\n" * blank_lines + f"allocate({next(sizes)})"
        assert _interpreters.exec(interpreter, source) is None
        _interpreters.destroy(interpreter)


# Compaction drops this thread and its code, so every later definition gets a new number.
thread = threading.Thread(target=call, args=["churn"])
thread.start()
thread.join()
for _ in range(2):
    differ_in_one_field()
    rename_a_live_file()
    overfill()
if sys.version_info >= (3, 13):
    run_in_new_interpreters()
