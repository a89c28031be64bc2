"""Prints all that naming could disturb. The output must be the same traced and untraced."""

import contextlib
import gc
import signal
import sys
import threading
import warnings

import settling  # noqa: F401
import torch
from torch.overrides import TorchFunctionMode

warnings.simplefilter("error")
touched = []


def spy(name, result=None):
    def method(*_, **__):
        touched.append(name)
        return result

    return method


class Meta(type):
    __hash__ = spy("class hash", 0)
    __getattr__ = spy("class getattr")


class Hostile(metaclass=Meta):
    __class__ = property(spy("class", torch.Tensor))
    __dict__ = property(spy("dict", {}))
    __repr__ = __str__ = spy("repr", "")
    __getattr__ = spy("getattr")
    __eq__ = __bool__ = spy("compare", True)
    __hash__ = __len__ = spy("hash", 1)


class HostileDict(dict):
    items = keys = values = __iter__ = __getitem__ = __len__ = spy("mapping")


class HostileList(list):
    __iter__ = __getitem__ = __len__ = spy("sequence")


class HostileTensor(torch.Tensor):
    shape = grad = grad_fn = dtype = is_leaf = property(spy("tensor property"))
    untyped_storage = data_ptr = numel = spy("tensor method")

    @classmethod
    def __torch_function__(cls, *_, **__):
        touched.append("torch function")


class Dispatching(torch.Tensor):
    __torch_dispatch__ = classmethod(spy("dispatch", 1))


class HostileModule(torch.nn.Linear):
    named_parameters = parameters = children = __repr__ = spy("module")


class Watching(TorchFunctionMode):
    def __torch_function__(self, function, _, arguments=(), keywords=None):
        touched.append(function.__name__)
        return function(*arguments, **(keywords or {}))


class Garbage:
    def __init__(self):
        self.me = self

    __del__ = spy("collected")


def make():
    return torch.empty(1 << 20, device="cuda")


def step(model, batch):
    rows = torch.ones(batch, 4096, device="cuda")
    hidden = model(rows).relu()
    model(hidden).sum().backward()


def halve_until_it_fits():
    model = torch.nn.Linear(4096, 4096, device="cuda")
    batch = 1 << 19
    while True:
        ballast = make()
        try:
            step(model, batch)
            return batch
        except torch.cuda.OutOfMemoryError as error:
            print(type(error), error.__context__, str(error)[:60])
        del ballast
        print(batch, torch.cuda.memory_allocated())
        batch //= 2


def fail_beside_a_watcher():
    """The watcher runs during naming only if PyTorch releases the GIL, which aborts at exit."""
    seen, done = set(), threading.Event()

    def watch():
        while not done.wait(0.0001):
            seen.add(gc.isenabled())

    weight = torch.ones(1, device="cuda", requires_grad=True)
    graphs = [torch.ones(1, device="cuda") * weight for _ in range(300)]
    sys.setswitchinterval(100)
    watcher = threading.Thread(target=watch)
    watcher.start()
    with contextlib.suppress(torch.cuda.OutOfMemoryError):
        torch.empty(1 << 40, device="cuda")
    done.set()
    watcher.join()
    sys.setswitchinterval(0.005)
    return False in seen, len(graphs)


def bystander():
    held = make()
    snapshot = locals()
    later = make()
    ready.set()
    go_on.wait()
    del later
    print(sorted(snapshot), torch.cuda.memory_allocated(), held.shape)


torch.cuda.mem_get_info()
lazy_clone = getattr(torch, "_lazy_clone", torch.clone)  # old releases have none
hostile = Hostile()
hostile.held = make()
things = [
    HostileDict({hostile: make(), "a": make()}),
    HostileList([make()]),
    torch.Tensor._make_subclass(HostileTensor, make()),
    HostileModule(512, 512, device="cuda"),
    torch.Tensor._make_subclass(Dispatching, make(), dispatch_sizes_strides_policy="sizes"),
    torch.empty(4, 4).to_sparse(),
    torch.empty(4, device="meta"),
    lazy_clone(make()),
    torch.ones(9, device="cuda", requires_grad=True) * 2,
]
things.append(lazy_clone(things[-2]))
with torch.autograd.graph.saved_tensors_hooks(lambda tensor: [tensor], spy("unpacked")):
    things.append(things[-2].sin())
ready, go_on = threading.Event(), threading.Event()
thread = threading.Thread(target=bystander)
thread.start()
ready.wait()

gc.collect()
gc.set_threshold(5000)
gc.callbacks.append(spy("collection"))
modules = set(sys.modules)
touched.clear()
Garbage()
calls = set()
signal.signal(signal.SIGALRM, lambda _, frame: calls.add(frame.f_code.co_filename))
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
if monitoring := getattr(sys, "monitoring", None):  # this watches every thread
    monitoring.use_tool_id(0, "debugger")
    monitoring.register_callback(
        0, monitoring.events.PY_START, lambda code, _: calls.add(code.co_filename)
    )
    monitoring.set_events(0, monitoring.events.PY_START)
sys.setprofile(lambda frame, *_: calls.add(frame.f_code.co_filename))
try:
    with Watching():
        torch.empty(1 << 40, device="cuda")
except torch.cuda.OutOfMemoryError:
    sys.setprofile(None)
    if monitoring:
        monitoring.set_events(0, 0)
    signal.setitimer(signal.ITIMER_REAL, 0)
print(touched, sorted(calls), gc.isenabled(), set(sys.modules) - modules, threading.active_count())

print(fail_beside_a_watcher())

gc.disable()
go_on.set()
thread.join()
print(halve_until_it_fits(), torch.cuda.memory_allocated(), gc.isenabled())
del things, hostile
print(torch.cuda.memory_allocated())
