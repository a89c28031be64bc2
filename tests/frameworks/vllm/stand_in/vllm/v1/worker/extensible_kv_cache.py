from ctypes import CDLL, byref, c_int, c_uint64

import torch

PAGE = 2 << 20
PIECES = 4
PINNED = ON_DEVICE = 1


class ExtensibleKVCache:
    def __init__(self, size):
        self.driver, self.base, self.mapped = CDLL("libcuda.so.1"), c_uint64(), []
        self.num_committed_blocks, self.torch_memory_limit = 0, None
        self.bytes_per_block = PIECES * PAGE
        self.stride = size // self.bytes_per_block * PAGE
        self.call("cuMemAddressReserve", byref(self.base), PIECES * self.stride, 0, 0, 0)

    def call(self, name, *arguments):
        typed = (c_uint64(value) if isinstance(value, int) else value for value in arguments)
        if status := getattr(self.driver, name)(*typed):
            raise RuntimeError(f"GPU driver error {status}: {'out of memory' * (status == 2)}")

    def commit(self, num_blocks):
        size, properties = num_blocks * PAGE, (c_int * 8)(PINNED, 0, ON_DEVICE)
        for piece in range(PIECES):
            handle, address = c_uint64(), self.base.value + piece * self.stride
            self.call("cuMemCreate", byref(handle), size, properties, 0)
            self.call("cuMemMap", address, size, 0, handle, 0)
            self.mapped.append((handle, address, size))
        self.num_committed_blocks = num_blocks

    def release_physical(self):
        while self.mapped:
            handle, address, size = self.mapped.pop()
            self.call("cuMemUnmap", address, size)
            self.call("cuMemRelease", handle)

    def set_torch_memory_limit(self, limit):
        self.torch_memory_limit, total = limit, torch.cuda.mem_get_info()[1]
        torch.cuda.set_per_process_memory_fraction(limit / total if limit else 1.0)
