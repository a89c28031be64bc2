"""Puts a Python kernel in front of each operator that has a CUDA kernel.

The kernels are on the dispatch key BackendSelect. Every thread has that key from its start, and it
lies below autograd, autocast, dispatch modes and subclasses, so only plain tensors get there.
"""

from __future__ import annotations

import atexit
import contextlib
import glob
import re
import threading
import time
import warnings
from typing import Any, Callable

import torch

from oomtrace_fit import imports
from oomtrace_fit.values import compute, host, rules, sized, store
from oomtrace_fit.values.operators import Call, Key, Operator
from oomtrace_fit.values.store import CPU

_BELOW = torch._C._dispatch_keyset_full_after(Key.BackendSelect)
# These change a tensor's shape or storage, and no value.
_LEFT_ALONE = ("set_", "resize_", "resize_as_", "record_stream", "is_set_to", "is_pinned")

_CUDA, _CPU = Key.CUDA, Key.CPU
_set_dynamo_callback = torch._C._dynamo.eval_frame.set_eval_frame

_libraries: dict[str, Any] = {}
_seen: set[str] = set()


def _run_while_tracing(operator: Operator, keys: Any, args: Any, kwargs: Any) -> Any:
    """Does what PyTorch's Python dispatcher would, which leaves symbolic numbers as they are."""
    function, key = operator.function, keys.remove(Key.PythonDispatcher).highestPriorityTypeId()
    handler = function._dispatch_cache.get(key) or function._get_dispatch(key)
    if callable(handler):
        return handler(*args, **kwargs)
    if not operator.takes_numbers:
        args = operator.numbers_as_tensors(args)
    return function._op_dk(handler, *args, **kwargs)


def _run_on_card(operator: Operator, rule: Any, keys: Any, args: Any, kwargs: Any) -> Any:
    if rule or not (args and compute.is_blank_float(args[0])):
        return (rule or compute.apply)(Call(operator, keys, args, kwargs))
    # Most of a model's calls come this way: floats with no content give the same.
    result = operator.run(keys, args, kwargs)
    is_one_float = type(result) is torch.Tensor and result.dtype.is_floating_point
    if is_one_float and result.layout is torch.strided and len(operator.written) <= 1:
        store.forget(result)
    else:
        compute.finish(Call(operator, keys, args, kwargs), result, {})
    return result


def _run_with_other_layout(call: Call) -> Any:
    """Nothing is computed from sparse, nested or quantised tensors."""
    if call.operator.name == "_coalesce":
        return sized.coalesce(call)
    result = call.run()
    compute.forget(call.outputs(result))
    return result


def _kernel_for(name: str) -> Callable[..., Any]:
    operator: Any = None  # most are never called, so the schema is read at the first call
    rule: Any = None

    def kernel(keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        nonlocal operator, rule
        dynamo_callback = _set_dynamo_callback(None)
        try:
            if operator is None:
                described = Operator(name)
                rule, operator = rules.rule_for(described), described
            keys = keys & _BELOW
            backend = keys.highestPriorityTypeId()
            with torch._C.DisableTorchFunction():
                if backend == _CUDA:
                    return _run_on_card(operator, rule, keys, args, kwargs)
                if backend == _CPU:
                    return host.apply(operator, keys, args, kwargs)
                if backend == Key.PythonDispatcher:
                    return _run_while_tracing(operator, keys, args, kwargs)
                if backend.name.endswith("CUDA"):
                    return _run_with_other_layout(Call(operator, keys, args, kwargs))
                return operator.run(keys, args, kwargs)
        finally:
            _set_dynamo_callback(dynamo_callback)

    return kernel


def _is_wanted(name: str) -> bool:
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    if has_kernel(name, "BackendSelect") or has_kernel(name, "CompositeImplicitAutograd"):
        return False
    qualified, _, overload = name.partition(".")
    if qualified.startswith("aten::") and qualified[len("aten::") :] in _LEFT_ALONE:
        return False
    try:
        returns = torch._C._get_schema(qualified, overload).returns
    except RuntimeError:  # a kernel whose schema is yet to be defined
        _seen.discard(name)
        return False
    return not any(each.alias_info and not each.alias_info.is_write for each in returns)


def cover_new_operators() -> None:
    """An operator that has no CUDA kernel of its own is made of those that do."""
    names = torch._C._dispatch_get_registrations_for_dispatch_key("CUDA")
    for name in [*names, "aten::copy_", "aten::_coalesce"]:
        if name in _seen:
            continue
        _seen.add(name)
        namespace = name.partition("::")[0]
        if namespace not in rules.LEFT_ALONE_NAMESPACES and _is_wanted(name):
            if namespace not in _libraries:
                _libraries[namespace] = torch._C._dispatch_library("IMPL", namespace, "")
            _libraries[namespace].impl(name, Key.BackendSelect, _kernel_for(name), True)


def _factory_kernel_for(name: str) -> Callable[..., Any]:
    """Stands in for PyTorch's own kernel on this key, which picks a backend by `device`."""
    kernel = _kernel_for(name)

    def select_backend(_keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        backend = torch._C._dispatch_key_for_device((kwargs.get("device") or CPU).type)
        return kernel(torch._C.DispatchKeySet(getattr(Key, backend)), *args, **kwargs)

    return select_backend


def _cover_factories() -> None:
    """Other factories fill an empty tensor with an operator that is covered."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that a kernel is replaced
        for name in ("aten::tril_indices", "aten::triu_indices"):
            _libraries["aten"].impl(name, Key.BackendSelect, _factory_kernel_for(name), True)


def _hide_from_dynamo(eval_frame: Any) -> None:
    for kernel in (_kernel_for(""), _factory_kernel_for("")):
        eval_frame.skip_code(kernel.__code__)


def _is_any_torch_thread_running() -> bool:
    for status in glob.glob("/proc/self/task/*/stat"):
        with contextlib.suppress(OSError), open(status, errors="replace") as file:
            match = re.match(r"(\d+) \(pt_.*\) R", file.read())
            if match and int(match[1]) != threading.get_native_id():
                return True
    return False


def _let_threads_finish() -> None:
    """A tensor that has passed through Python needs the GIL to be freed. Autograd's thread frees
    some after `backward` has returned, and aborts the process if Python is ending by then."""
    quiet_spells = 0
    for _ in range(1000):
        time.sleep(0.002)
        quiet_spells = 0 if _is_any_torch_thread_running() else quiet_spells + 1
        if quiet_spells == 3:
            return


def install() -> None:
    atexit.register(_let_threads_finish)
    cover_new_operators()
    _cover_factories()
    imports.after_import("torch._dynamo.eval_frame", _hide_from_dynamo)
    load_library = torch._ops._Ops.load_library

    def load_and_cover(self: Any, path: str) -> None:
        load_library(self, path)
        cover_new_operators()

    torch._ops._Ops.load_library = load_and_cover
    for library in ("torchvision", "bitsandbytes"):
        imports.after_import(library, lambda _: cover_new_operators())
