"""CUDA's first GPU through the driver alone. As a program, it says whether there is one."""

import ctypes
import os
import sys
import uuid
from ctypes import byref, c_size_t, c_uint64, c_void_p

MiB, GiB = 1 << 20, 1 << 30
OUT_OF_MEMORY, NO_DEVICE = 2, 100

try:
    cuda = ctypes.CDLL("libcuda.so.1")
except OSError:
    sys.exit(os.EX_UNAVAILABLE)


def check(code):
    if code == OUT_OF_MEMORY:
        raise MemoryError("CUDA is out of memory")
    if code:
        raise RuntimeError(f"CUDA error {code}")


def make_context():
    context = c_void_p()
    check(cuda.cuInit(0))
    check(cuda.cuDevicePrimaryCtxRetain(byref(context), 0))
    check(cuda.cuCtxSetCurrent(context))


def identity():
    """The name by which NVML finds it."""
    raw = ctypes.create_string_buffer(16)
    check(cuda.cuInit(0))
    check(cuda.cuDeviceGetUuid(raw, 0))
    return f"GPU-{uuid.UUID(bytes=raw.raw)}"


def free_and_total():
    free, total = c_size_t(), c_size_t()
    check(cuda.cuMemGetInfo_v2(byref(free), byref(total)))
    return free.value, total.value


class Allocation:
    def __init__(self, size):
        self.address = c_uint64()
        check(cuda.cuMemAlloc_v2(byref(self.address), c_size_t(size)))

    def __del__(self, free=cuda.cuMemFree_v2):
        free(self.address)


if __name__ == "__main__":
    sys.exit(os.EX_UNAVAILABLE if cuda.cuInit(0) == NO_DEVICE else 0)
