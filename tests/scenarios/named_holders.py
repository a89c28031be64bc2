"""Keeps tensors alive in many ways, and fails. A tensor's first size says which one it is."""

import asyncio
import collections
import contextlib
import gc

import torch


def make(number):
    return torch.empty(number, 1 << 16, device="cuda")


def fail():
    torch.empty(1 << 40, device="cuda")


class Slotted:
    __slots__ = ("empty", "full")


class Registry:
    shared = make(10)


class Node:
    def __init__(self):
        self.me, self.data = self, make(11)


def attempt():
    forgotten = make(12)  # noqa: F841
    raise ValueError


def produce():
    paused = make(13)
    yield
    yield paused


async def serve():
    awaiting = make(28)
    await asyncio.sleep(0)
    return awaiting


def changed_view():
    """Asking it for its grad_fn throws."""
    base = make(29).requires_grad_().exp()
    with torch.no_grad():
        view = base[:]
    base.mul_(2)
    return view


def remember(captured):
    return lambda: captured


def train():
    history = []
    weight = torch.ones(1 << 16, device="cuda", requires_grad=True)
    for _ in range(3):
        history.append((make(14) * weight).softmax(-1).sum())  # the leak
    local = make(15).view(15, 256, 256)
    same = local.flatten()  # noqa: F841
    corner = make(16)[0, :2]  # noqa: F841
    try:
        attempt()
    except ValueError as error:
        kept = error  # noqa: F841
    fail()  # fails here


torch.cuda.mem_get_info()
gc.disable()
plain = make(17)
nested = {"layers": [None, collections.deque([make(18)])]}
by_prompt = {"what is my password": make(19), "sk-a1b2c3d4e5f6g7h8i9": make(20)}
slotted = Slotted()
slotted.full = make(21)
generator = produce()
next(generator)
closure = remember(make(22))
größe = make(23)
request = serve()
request.send(None)
stale = changed_view()
sizes, strides = torch.tensor([[15 << 16]] * 2), torch.tensor([[1]] * 2)
nest = getattr(torch, "_nested_view_from_buffer", lambda flat, *_: flat)  # PyTorch 2.0 has none
ragged = nest(make(30).flatten(), sizes, strides, sizes[:, 0].cumsum(0) - sizes[0])
weights = {"0.weight": make(31), "我的密码": make(32)}
layers = torch.nn.Sequential(*(torch.nn.Linear(64, 64, device="cuda") for _ in range(2)))
head = torch.nn.Sequential(torch.nn.Tanh(), torch.nn.Tanh(), torch.nn.Linear(64, 64, device="cuda"))
staging = torch.empty(24, 1 << 16).pin_memory()
teacher, student = (torch.nn.Linear(1024, size, device="cuda") for size in (25, 26))

earlier = make(27)
address = earlier.data_ptr()
with contextlib.suppress(torch.cuda.OutOfMemoryError):
    fail()
del earlier
# Only C++ holds the next tenant of that address.
unnamed = torch.utils.dlpack.to_dlpack(make(27))
print(hex(address))

gc.freeze()
Node()
train()
