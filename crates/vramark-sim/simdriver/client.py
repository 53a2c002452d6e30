"""A small GPU program's toolbox, through ctypes. All but `interrupt` and `wait_sampled` works on real GPUs."""

import ctypes
import functools
import os
import random
import threading
import time
from collections.abc import Callable

from .state import State

MiB = 1 << 20
GiB = 1 << 30


class CudaError(RuntimeError):
    pass


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")


def call(name: str, *arguments: object) -> None:
    if code := getattr(_library(), name)(*arguments):
        raise CudaError(f"{name} failed: {'out of memory' if code == 2 else code}")


@functools.cache
def _primary(gpu: int) -> ctypes.c_void_p:
    handle = ctypes.c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(handle), gpu)
    return handle


def context(gpu: int = 0) -> None:
    call("cuCtxSetCurrent", _primary(gpu))


def alloc(size: int, gpu: int = 0) -> int:
    context(gpu)
    address = ctypes.c_uint64()
    call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(size))
    return address.value


def free(address: int) -> None:
    call("cuMemFree_v2", ctypes.c_uint64(address))


def load_kernels(gpu: int = 0) -> None:
    """Makes the context grow by the machine's `module_bytes`, as kernels that load late do."""
    context(gpu)
    call("cuModuleLoadData", ctypes.byref(ctypes.c_void_p()), b".version 7.0\n.target sm_75\n.address_size 64\n")


def spike(size: int, seconds: float, gpu: int = 0) -> None:
    """Holds memory for a moment, in native code that keeps Python's lock all the while."""
    context(gpu)
    cuda, libc, address = ctypes.PyDLL("libcuda.so.1"), ctypes.PyDLL(None), ctypes.c_uint64()
    steps = [
        functools.partial(cuda.cuMemAlloc_v2, ctypes.byref(address), ctypes.c_size_t(size)),
        functools.partial(libc.usleep, round(seconds * 1e6)),
        functools.partial(cuda.cuMemFree_v2, address),
    ]
    # No bytecode runs between the steps, so no other thread gets a turn.
    code, _, _ = map(functools.partial.__call__, steps)
    if code:
        raise CudaError(f"cuMemAlloc_v2 failed: {'out of memory' if code == 2 else code}")


def work(seconds: float, gpu: int = 0) -> None:
    """Gives the simulated GPU that much to do, and returns at once."""
    context(gpu)
    call("cuMemsetD8Async", ctypes.c_uint64(0), 0, ctypes.c_size_t(round(seconds * 1e9)), None)


def churn(most: int, seconds: float = 0.02, gpu: int = 0, seed: int = 0) -> None:
    """From now on, keeps taking and returning random amounts in the background."""

    def loop() -> None:
        chance = random.Random(seed)
        while True:
            address = alloc(chance.randint(1, most // MiB) * MiB, gpu)
            time.sleep(chance.uniform(0.5, 1.5) * seconds)
            free(address)
            time.sleep(chance.uniform(0.5, 1.5) * seconds)

    threading.Thread(target=loop, daemon=True).start()


_callbacks: list[object] = []


def interrupt(name: str, before: Callable[[], object] = int, after: Callable[[], object] = int) -> None:
    """Runs code inside this thread's next such driver call: before it has had any effect, and after all of it."""
    callbacks = [ctypes.CFUNCTYPE(None)(each) for each in (before, after)]
    _callbacks.extend(callbacks)
    _library().simdriver_interrupt(name.encode(), *callbacks)


def _until(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + 30
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"nobody {what}")
        time.sleep(0.001)


def wait_sampled(listed: bool = True, calls: int = 30) -> None:
    """Returns once what this process holds has been listed, and NVML has then been called a few more times."""
    state = State(os.environ["SIMDRIVER"])
    _until(lambda: not listed or state.is_listed(os.getpid()), "lists the processes")
    before = state.calls().total
    _until(lambda: state.calls().total >= before + calls, "calls NVML")
