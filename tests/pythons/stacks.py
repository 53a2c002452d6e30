"""Allocates from every kind of Python code, and prints Python's own stacks, folded, with what each of them holds."""

import asyncio
import collections
import ctypes
import dataclasses
import json
import os
import sys
import threading

cuda = ctypes.CDLL("libcuda.so.1")
context = ctypes.c_void_p()
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
sizes = iter(range(1000, 10**9))
held = collections.Counter()
lock = threading.Lock()


def stack():
    frames, frame = [], sys._getframe(1)
    while frame:
        frames.insert(0, f"{frame.f_code.co_name} ({frame.f_code.co_filename}:{frame.f_lineno})")
        frame = frame.f_back
    return ";".join(frames)


def take():
    cuda.cuCtxSetCurrent(context)
    size = next(sizes)
    code, folded = cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(size)), stack()
    assert code == 0
    with lock:
        held[folded] += size


def generator():
    yield take()
    yield from (take() for _ in range(2))


async def task():
    await asyncio.sleep(0)
    take()


async def tasks():
    await asyncio.gather(task(), task())


class Layer:
    def __init__(self):
        take()

    @property
    def weights(self):
        return take()


@dataclasses.dataclass
class Generated:
    field: None = dataclasses.field(default_factory=take)


def recurse(depth):
    return recurse(depth - 1) if depth else take()


def hot():
    """The interpreter specialises this, and free-threaded builds do so in a copy for each thread."""
    for turn in range(3000):
        if turn % 100 == 0:
            _ = Layer().weights


def handler():
    try:
        raise KeyError
    except KeyError:
        print(
            end=str(
                take(),
            )[:0],
        )
    finally:
        take()


list(generator())
asyncio.run(tasks())
Generated()
recurse(100)
handler()
hot()
sorted([1, 2], key=lambda _: [take() for _ in range(2)] and 0)
threads = [threading.Thread(target=hot) for _ in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
# Each width of character, and steps of lines that need several entries of the table, forwards and backwards.
for name in "café", "模型", "𠮷":
    exec(compile(f"def {name}():\n for _ in 1, 2:{chr(10) * 5000}  take()\n take()\n{name}()", f"/{name}.py", "exec"))
# Each of these gets the address of one before it, and differs from that in its name or its line alone.
for number in range(200):
    exec(compile("take()", f"/{number:03}.py", "exec"))
    exec(compile("\n" * number + "take()", "/same.py", "exec"))
print(json.dumps(held), flush=True)
os._exit(0)
