"""Waits for any framework's GPU work, through the CUDA driver if the program has loaded it. It creates no context."""

import contextlib
import ctypes
import functools
import os
import sys
import uuid
from collections.abc import Callable, Iterator
from ctypes import byref, c_float, c_int, c_void_p
from typing import NamedTuple

INVALID_CONTEXT, CONTEXT_IS_DESTROYED = 201, 709
RELAXED_CAPTURE = 2


class CudaError(RuntimeError):
    pass


def _check(name: str, code: int) -> None:
    if code:
        raise CudaError(f"{name} failed with CUDA error {code}; the GPU's work may have faulted")


class Contexts(NamedTuple):
    """The devices whose primary context exists, and the thread's own context, which may be another."""

    active: list[int]
    current: int | None


class Cuda:
    """The driver, once the program has loaded it."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library
        self._uuids: dict[int, str | None] = {}

    def _call(self, name: str, *arguments: object) -> None:
        _check(name, getattr(self._library, name)(*arguments))

    def device_count(self) -> int | None:
        """None unless the program has initialised the driver."""
        count = c_int()
        return None if self._library.cuDeviceGetCount(byref(count)) else count.value

    def active(self) -> list[int]:
        """The devices whose primary context exists."""
        flags, state = c_int(), c_int()
        found = []
        for device in range(self.device_count() or 0):
            if not self._library.cuDevicePrimaryCtxGetState(device, byref(flags), byref(state)) and state:
                found.append(device)
        return found

    def uuid(self, device: int) -> str | None:
        if device not in self._uuids:
            raw = ctypes.create_string_buffer(16)
            ask = getattr(self._library, "cuDeviceGetUuid_v2", None) or self._library.cuDeviceGetUuid
            self._uuids[device] = None if ask(raw, device) else str(uuid.UUID(bytes=raw.raw))
        return self._uuids[device]

    def contexts(self) -> Contexts:
        current = c_void_p()
        self._library.cuCtxGetCurrent(byref(current))
        return Contexts(self.active(), current.value)

    def _primary(self, device: int) -> c_void_p:
        """The handle of a primary context that exists. It stays the same for the life of the process."""
        context = c_void_p()
        self._call("cuDevicePrimaryCtxRetain", byref(context), device)
        self._library.cuDevicePrimaryCtxRelease_v2(device)
        return context

    @contextlib.contextmanager
    def _within(self, context: c_void_p) -> Iterator[None]:
        self._call("cuCtxPushCurrent_v2", context)
        try:
            yield
        finally:
            self._library.cuCtxPopCurrent_v2(byref(c_void_p()))

    @contextlib.contextmanager
    def sparing_captures(self) -> Iterator[None]:
        """Lets this thread ask about memory pools without breaking a graph capture that is under way."""
        mode = c_int(RELAXED_CAPTURE)
        exchange = getattr(self._library, "cuThreadExchangeStreamCaptureMode", None)
        if exchange is None or exchange(byref(mode)):
            yield
            return
        try:
            yield
        finally:
            exchange(byref(mode))

    def waiter(self, contexts: Contexts) -> Callable[[], None]:
        """A function that waits for these contexts. It runs inside timed calls, so all else is done beforehand."""
        library = self._library
        push = library.cuCtxPushCurrent_v2
        pop = library.cuCtxPopCurrent_v2
        synchronise = library.cuCtxSynchronize
        popped = byref(c_void_p())

        def push_and_synchronise(context: c_void_p) -> int:
            if code := push(context):
                return int(code)
            code = synchronise()
            pop(popped)
            return int(code)

        # From CUDA 13 on, one call does it.
        synchronise_one = getattr(library, "cuCtxSynchronize_v2", push_and_synchronise)
        primaries = [self._primary(device) for device in contexts.active]
        has_another = contexts.current not in (None, *(context.value for context in primaries))

        def wait() -> None:
            for context in primaries:
                code = synchronise_one(context)
                # The program may have ended a context since it was found.
                if code and code not in (INVALID_CONTEXT, CONTEXT_IS_DESTROYED):
                    _check("cuCtxSynchronize", code)
            if has_another:
                synchronise()

        return wait

    def wait(self) -> None:
        """Waits for every primary context, and for this thread's own if it has another."""
        self.waiter(self.contexts())()

    def context_on(self, device: int | None) -> c_void_p | None:
        """The thread's own context if it is on `device`, or else that one's primary context. None is any device."""
        active, current = self.contexts()
        own = c_int()
        if current and not self._library.cuCtxGetDevice(byref(own)) and device in (None, own.value):
            return c_void_p(current)
        suitable = [each for each in active if device in (None, each)]
        return self._primary(suitable[0]) if suitable else None

    def time_with_events(
        self, call: Callable[[], object], context: c_void_p, stream: int, count: int, times: list[int]
    ) -> None:
        """Appends the GPU's own time for each of `count` calls, on a stream of `context`."""
        start, end, milliseconds = c_void_p(), c_void_p(), c_float()
        try:
            with self._within(context):
                self._call("cuEventCreate", byref(start), 0)
                self._call("cuEventCreate", byref(end), 0)
            for _ in range(count):
                # The call runs in the thread's own context, which is how a framework knows its current device.
                with self._within(context):
                    self._call("cuEventRecord", start, c_void_p(stream))
                call()
                with self._within(context):
                    self._call("cuEventRecord", end, c_void_p(stream))
                    self._call("cuEventSynchronize", end)
                    self._call("cuEventElapsedTime", byref(milliseconds), start, end)
                self.wait()
                times.append(round(milliseconds.value * 1e6))
        finally:
            for event in filter(None, (start, end)):
                self._library.cuEventDestroy_v2(event)


@functools.cache
def _loaded() -> Cuda:
    """It raises OSError, which is not cached, until the program has loaded the driver."""
    if sys.platform == "win32":
        if not ctypes.windll.kernel32.GetModuleHandleW("nvcuda.dll"):
            raise OSError("nvcuda.dll is not loaded")
        library = ctypes.WinDLL("nvcuda.dll")
    else:
        library = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    if not hasattr(library, "cuDeviceGetCount"):
        raise OSError("it is not the CUDA driver")
    return Cuda(library)


def in_use() -> Cuda | None:
    """The driver, if the program has both loaded and initialised it."""
    try:
        driver = _loaded()
    except OSError:
        return None
    return None if driver.device_count() is None else driver
