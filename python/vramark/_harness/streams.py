"""Calls that stream: a generator, or an asynchronous one, is read to its end, and each item is timed."""

import dataclasses
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from time import perf_counter_ns
from typing import Any

from .problem import Problem

#: A generator that gives more items than this is taken to have no end.
MAX_ITEMS = 10_000_000
#: Only so many times between items are kept, since they count towards the host's peak.
MAX_KEPT = 200_000

#: Waits until an item is ready, with the GPU's work on it.
Wait = Callable[[object], object]


def is_stream(result: object) -> bool:
    return isinstance(result, (Generator, AsyncGenerator))


@dataclasses.dataclass
class Items:
    """Those of one call, or of all the timed calls."""

    count: int = 0
    #: From each call's start to its first item, and from each item to the next.
    first_ns: list[int] = dataclasses.field(default_factory=list)
    next_ns: list[int] = dataclasses.field(default_factory=list)

    def add(self, other: "Items") -> None:
        self.count += other.count
        self.first_ns += other.first_ns
        if len(self.next_ns) < MAX_KEPT:
            self.next_ns += other.next_ns


class Reading:
    """One call's stream, while it is read. The clock runs on from `call_ns`, which the call itself took."""

    def __init__(self, call_ns: int, wait: Wait) -> None:
        self.items = Items()
        self.whole_ns = call_ns
        self._wait = wait

    def read(self, stream: Generator[object, None, object]) -> None:
        start = self._last = perf_counter_ns() - self.whole_ns
        for item in stream:
            self._arrive(item)
        self._end(start)

    async def read_async(self, stream: AsyncGenerator[object, None]) -> None:
        start = self._last = perf_counter_ns() - self.whole_ns
        async for item in stream:
            self._arrive(item)
        self._end(start)

    def _arrive(self, item: object) -> None:
        self._wait(item)
        now = perf_counter_ns()
        items = self.items
        items.count += 1
        if items.count == 1:
            items.first_ns.append(now - self._last)
        elif items.count <= MAX_KEPT:
            items.next_ns.append(now - self._last)
        elif items.count > MAX_ITEMS:
            remedy = "give it an end, as with `yield from itertools.islice(stream, 100)`"
            raise Problem("bad_input", f"the generator gave more than {MAX_ITEMS:,} items in one call; {remedy}")
        self._last = now

    def _end(self, start: int) -> None:
        self._wait(None)
        self.whole_ns = perf_counter_ns() - start


class Reader:
    """All the asynchronous calls share one event loop, since a client that they use may be bound to it."""

    def __init__(self) -> None:
        self._loop: Any = None

    def read(self, stream: object, call_ns: int, wait: Wait) -> Reading:
        reading = Reading(call_ns, wait)
        if isinstance(stream, Generator):
            reading.read(stream)
        elif isinstance(stream, AsyncGenerator):
            self._run(reading.read_async(stream))
        else:
            found = type(stream).__name__
            raise Problem(
                "bad_input", f"the first call returned a generator, and a later one a {found}; make all alike"
            )
        return reading

    def _run(self, work: Coroutine[None, None, None]) -> None:
        # These are slow to import, and few calls need them.
        import asyncio
        from concurrent.futures import ThreadPoolExecutor

        if self._loop is None:
            self._loop = asyncio.new_event_loop()
        if asyncio._get_running_loop() is None:
            self._loop.run_until_complete(work)
            return
        # A thread runs one loop at a time, and in a notebook this one has its own.
        task = self._loop.create_task(work)
        with ThreadPoolExecutor(1) as thread:
            try:
                thread.submit(self._loop.run_until_complete, task).result()
            finally:
                self._loop.call_soon_threadsafe(task.cancel)

    def close(self) -> None:
        if self._loop is not None:
            self._loop.close()
