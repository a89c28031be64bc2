"""Makes a program fail at a chosen point, and saves PyTorch's own account of a model's tensors."""

import contextlib
import json
from pathlib import Path

import settling  # noqa: F401
import torch

accounts = []


def allow_no_more(*_):
    """The next request that needs a new segment fails."""
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-9)


def ask_too_much(*_):
    torch.empty(1 << 40, device="cuda")


def note(role, name, tensor, account):
    tensor = getattr(tensor, "_local_tensor", tensor)
    if tensor is not None and tensor.is_cuda and (storage := tensor.untyped_storage()).nbytes():
        entry = account.setdefault(hex(storage.data_ptr()), {"role": role, "names": []})
        entry["bytes"] = storage.nbytes()
        entry["names"].append(name)


def save(model, optimizer=None):
    account = {}
    for name, parameter in model.named_parameters(remove_duplicate=False):
        note("parameter", name, parameter, account)
        if parameter.is_leaf:
            note("gradient", f"{name}.grad", parameter.grad, account)
        for key, value in (optimizer.state.get(parameter, {}) if optimizer else {}).items():
            note("optimizer", f"{type(optimizer).__name__} {key} of {name}", value, account)
    for name, buffer in model.named_buffers():
        note("buffer", name, buffer, account)
    accounts.append(account)
    Path("books.json").write_text(json.dumps(accounts))


@contextlib.contextmanager
def failing(model, optimizer=None):
    try:
        yield
    except torch.OutOfMemoryError:
        save(model, optimizer)
    else:
        raise AssertionError("it did not fail")
    torch.cuda.set_per_process_memory_fraction(1.0)
