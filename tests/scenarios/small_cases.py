"""Short PyTorch programs for an 8 GiB card. The first argument names one."""

import contextlib
import ctypes
import os
import signal
import sys
import threading

import torch
import witness

MIB = 1 << 20


def take(mib, device="cuda"):
    return torch.empty(mib * MIB, dtype=torch.uint8, device=device)


def mark(text):
    print(text, file=sys.stderr, flush=True)


def caught_in_cxx(library):
    kept = take(1)
    assert not ctypes.CDLL(library).try_workspace(ctypes.c_size_t(1 << 40)) & 0xFF
    with contextlib.suppress(RuntimeError):  # an error about something else must not wake it
        kept.view(7, -1)


def caught_in_cxx_then_other_error(library):
    caught_in_cxx(library)
    take(1)
    raise ValueError("nothing to do with memory")


def cured_by_retry():
    with torch.cuda.stream(torch.cuda.Stream()):
        take(5000)
    take(6000)
    assert torch.cuda.memory_stats()["num_alloc_retries"] == 1


def caught_in_python(ending="return"):
    try:
        take(9000)
    except torch.cuda.OutOfMemoryError:
        mark("caught")
        if ending == "_exit":
            os._exit(3)
        if ending == "abort":
            os.abort()
        if ending == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
    take(1)


def probes_and_waits():
    caught_in_python()
    print("ready", flush=True)
    input()


def probes_and_is_killed():
    caught_in_python()
    os.kill(os.getpid(), signal.SIGKILL)


def caught_on_a_thread():
    thread = threading.Thread(target=caught_in_python)
    thread.start()
    thread.join()


def pin_caught_in_python():
    try:
        torch.empty(4096 * MIB, dtype=torch.uint8, pin_memory=True)
    except RuntimeError:
        mark("caught")


def many_failures(last="caught", count=200):
    for extra in range(int(count)):
        with contextlib.suppress(torch.cuda.OutOfMemoryError):
            take(9000 + extra)
    if last == "fatal":
        take(99000)


def in_backward():
    weight = torch.empty(1024, 1024 * 1024, device="cuda", requires_grad=True)
    loss = (torch.empty(1, 1024, device="cuda") @ weight).sum()
    loss.backward()  # fails in backward


def in_torchscript():
    unit = torch.jit.CompilationUnit("def grow(x):\n  return x.repeat([10000])\n")
    try:
        unit.grow(take(1))
    except RuntimeError:
        mark("caught")


def under_a_cap():
    torch.cuda.set_per_process_memory_fraction(0.25)
    take(3000)


def fragmented():
    witness.watch()
    holders = []
    for _ in range(3):
        take(2000)
        holders.append(torch.empty(3, MIB, dtype=torch.float16, device="cuda"))  # holds a segment
        holders.append(take(1994))
    del holders[1::2]
    take(2500)


def hole_on_another_stream():
    witness.watch()
    with torch.cuda.stream(torch.cuda.Stream()):
        take(7000)
        holder = take(10)
    take(2000)
    return holder


def idle_private_pool():
    witness.watch()
    pool = torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        take(6000)
    take(3000)


def on_the_second_card():
    kept = [take(100, "cuda:0"), take(200, "cuda:1")]
    take(9000, "cuda:1")
    return kept


def shapes():
    storage = torch.UntypedStorage(0, device="cuda")
    with contextlib.suppress(RuntimeError):
        torch.empty(-1, 2, device="cuda")
    storage.resize_(40 * MIB)
    every_dtype = {dtype for dtype in vars(torch).values() if isinstance(dtype, torch.dtype)}
    kept = [
        torch.empty_strided((3, 5), (MIB, 2), dtype=torch.int16, device="cuda"),
        torch.empty((), device="cuda"),
        *(torch.empty(7, 11, dtype=d, device="cuda") for d in every_dtype if "q" not in str(d)),
    ]
    for tensor in kept:
        print(hex(tensor.data_ptr()), tensor.dtype, tensor.untyped_storage().nbytes(), flush=True)
    os._exit(0)


def pins_too_much():
    shape = (1024, 4096, 5120)
    inputs = torch.empty(shape, dtype=torch.bfloat16, pin_memory=True)
    outputs = torch.empty(shape, dtype=torch.bfloat16, pin_memory=True)  # dies here
    return inputs, outputs


def loader(mib):
    kept = take(1)
    batches = [torch.zeros(int(mib) * MIB, dtype=torch.uint8)] * 4
    return kept, list(torch.utils.data.DataLoader(batches, num_workers=2, pin_memory=True))


def just_too_little():
    kept = take(7920)
    take(3)
    return kept


def dtype_error():
    take(1).add_(0.5)


if __name__ == "__main__":
    torch.cuda.mem_get_info()  # makes the context
    globals()[sys.argv[1]](*sys.argv[2:])
