"""The timing loop."""

import contextlib
import dataclasses
import itertools
import math
import sys
import types
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from time import perf_counter_ns, sleep
from typing import Any

from . import cuda, pytorch, streams
from .problem import Problem

Call = Callable[[], object]
#: Tells the recorder something: see `Mark` in vramark-probe.
Mark = Callable[[str, object], None]

MAX_RUNS = 10_000_000
#: The analysis knows these phases by name: see `recording/bench.rs` in vramark-core.
FIRST_CALL, WARM_UP, TIMED_CALLS = "first call", "warm-up", "timed calls"

#: Commands and Rust closures have the same rules: see `timing/counts.rs` in vramark-probe.
#: Unless the user gives a count, warming up ends after so many calls, or so long.
WARMUP_CALLS = 10
WARMUP_NS = 1e9
#: Unless the user gives a count, calls are timed for so long, within these bounds.
RUN_NS = 2e9
FEWEST_RUNS = 10
MOST_RUNS = 100_000
#: The timed calls pause this often for the memory to be read, which shows a leak.
LAPS = 4
#: Calls are made in bursts, with nothing else between them. A burst aims to last so long.
BURST_NS = 1e8
#: It has at most this many times the calls so far, whose speed may be no guide.
BURST_GROWTH = 4
#: Keeps the recording's lines short.
TIMES_PER_RECORD = 10_000
#: How far a result is searched for parts that can be waited for.
MAX_DEPTH = 4
MAX_PARTS = 1000

ELSEWHERE = (
    "The CUDA events saw little of the calls' time. Work on the host, other streams or other GPUs needs the wall clock."
)
NO_CUDA = "The call uses no CUDA, so it was timed with the wall clock."
STREAMS = "The call streams, so it was timed with the wall clock."


def _waitable(result: object, depth: int = 0) -> list[Any]:
    """The parts of a result that can be waited for, as JAX's arrays can."""
    if hasattr(type(result), "block_until_ready"):
        return [result]
    leaves = getattr(sys.modules.get("jax.tree_util"), "tree_leaves", None)
    if leaves and not depth:
        # It refuses some things, such as a dict whose keys cannot be sorted.
        with contextlib.suppress(Exception):
            return [found for leaf in leaves(result) for found in _waitable(leaf, 1)]
    if depth >= MAX_DEPTH:
        return []
    return [found for part in itertools.islice(_parts_of(result), MAX_PARTS) for found in _waitable(part, depth + 1)]


def _parts_of(result: object) -> Iterable[object]:
    if dataclasses.is_dataclass(result) and not isinstance(result, type):
        return [getattr(result, field.name, None) for field in dataclasses.fields(result)]
    if isinstance(result, Mapping):
        return result.values()
    return result if isinstance(result, (list, tuple)) else ()


def _wait_for_parts(result: object) -> bool:
    """Returns whether it had any."""
    parts = _waitable(result)
    for part in parts:
        part.block_until_ready()
    return bool(parts)


def wait_for(result: object) -> bool:
    """Waits for a call's asynchronous work, and returns whether the result itself had to be waited for."""
    is_lazy = _wait_for_parts(result)
    if driver := cuda.in_use():
        driver.wait()
    return is_lazy


def _waiting_for_result(call: Call) -> Call:
    def call_and_wait() -> None:
        _wait_for_parts(call())

    return call_and_wait


def _waiting_for_items(are_lazy: bool) -> streams.Wait:
    """It runs between a stream's items, so all else is done beforehand."""
    driver = cuda.in_use()
    wait_for_gpu = driver.waiter(driver.contexts()) if driver else None

    def wait(item: object) -> None:
        if are_lazy:
            _wait_for_parts(item)
        if wait_for_gpu:
            wait_for_gpu()

    return wait


def _time_on_host(call: Call, count: int, times: list[int]) -> None:
    # Local names keep look-ups out of the times.
    now = perf_counter_ns
    keep = times.append
    for _ in itertools.repeat(None, count):
        start = now()
        call()
        keep(now() - start)


def _time_with_waits(call: Call, count: int, times: list[int], driver: cuda.Cuda) -> None:
    now = perf_counter_ns
    contexts = driver.contexts()
    wait = driver.waiter(contexts)
    for _ in itertools.repeat(None, count):
        start = now()
        call()
        wait()
        end = now()
        # Looking for new contexts stays out of the time, unless there is one whose work has yet to be waited for.
        if (found := driver.contexts()) != contexts:
            contexts = found
            wait = driver.waiter(found)
            wait()
            end = now()
        times.append(end - start)


@dataclasses.dataclass
class Harness:
    mark: Mark
    warmup: int | None
    runs: int | None
    clock: str
    #: The `bench` record, filled in as the work goes on.
    facts: dict[str, Any]
    #: The GPU that CUDA events are to time. By default it is the one that the thread is using.
    device: int | None = None
    times: list[int] = dataclasses.field(default_factory=list)
    #: Whether the result, or a stream's items, must be waited for themselves.
    _lazy_result: bool = False
    #: There is one if the call streams.
    _reader: streams.Reader | None = None
    _items: streams.Items = dataclasses.field(default_factory=streams.Items)

    @contextlib.contextmanager
    def phase(self, name: str) -> Iterator[None]:
        self._mark_with_counters("enter", name)
        try:
            yield
        finally:
            self._mark_with_counters("leave", None)

    def _mark_with_counters(self, kind: str, value: object) -> None:
        if counters := pytorch.counters():
            self.mark("torch", counters)
        self.mark(kind, value)

    def first(self, call: Call) -> None:
        wait_for(None)
        self._pause()
        with self.phase(FIRST_CALL):
            start = perf_counter_ns()
            result = call()
            if streams.is_stream(result):
                self._reader = streams.Reader()
                reading = self._reader.read(result, perf_counter_ns() - start, self._wait_for_first_result)
                self.facts["first_ns"] = reading.whole_ns
            else:
                self._wait_for_first_result(result)
                self.facts["first_ns"] = perf_counter_ns() - start
        if isinstance(result, types.CoroutineType):
            result.close()
            remedy = "wrap it in asyncio.run(...)"
            raise Problem("bad_model", f"the call returned a coroutine, whose work has not begun; {remedy}")
        if self._reader is None:
            parts = [result, *itertools.islice(_parts_of(result), MAX_PARTS)]
            self.facts["unread_iterator"] = any(isinstance(part, (Iterator, AsyncIterator)) for part in parts)

    def _wait_for_first_result(self, result: object) -> None:
        self._lazy_result |= wait_for(result)

    def _note(self, note: str) -> None:
        notes = self.facts.setdefault("notes", [])
        if note not in notes:
            notes.append(note)

    def _pause(self) -> None:
        if pause_ns := self.facts.get("pause_ns"):
            sleep(pause_ns / 1e9)

    def rest(self, call: Call) -> None:
        """Warms up, then times. Ctrl-C keeps the calls that were timed, if there are any."""
        with self.phase(WARM_UP) if self.warmup != 0 else contextlib.nullcontext():
            self._warm_up(call)
        if self.clock == "cuda" and (self._reader or cuda.in_use() is None):
            self.clock = "wall"
            self._note(STREAMS if self._reader else NO_CUDA)
        try:
            with self.phase(TIMED_CALLS):
                self._timed(call)
        except KeyboardInterrupt:
            self.facts["interrupted"] = True
            if not self.times:
                raise
        if self._reader:
            self._reader.close()
            self._count_items()

    def _count_items(self) -> None:
        self.facts["streamed_items"] = self._items.count
        empty = len(self.times) - len(self._items.first_ns)
        if empty > 0:
            problem = f"the generator gave no items in {empty} of {len(self.times)} calls"
            raise Problem("bad_input", f"{problem}; have each call make a new one, from a source that lasts")

    def _warm_up(self, call: Call) -> None:
        times: list[int] = []
        start = perf_counter_ns()
        while not self._is_warm(len(times), perf_counter_ns() - start):
            self._time(call, 1, times, "wall")
        self.facts["warmup"] = len(times)
        self._items = streams.Items()

    def _is_warm(self, calls: int, elapsed_ns: int) -> bool:
        if self.warmup is not None:
            return calls >= self.warmup
        return calls >= WARMUP_CALLS or elapsed_ns >= WARMUP_NS

    def _share_done(self, elapsed_ns: int) -> float:
        count = len(self.times)
        if self.runs is not None:
            return count / self.runs
        return min(count / FEWEST_RUNS, max(elapsed_ns / RUN_NS, count / MOST_RUNS))

    def _timed(self, call: Call) -> None:
        self._mark_with_counters("lap", 0)
        start = perf_counter_ns()
        done = 0.0
        burst = 1
        lap = 1
        progress_shown_at = 0
        while done < 1:
            left_in_lap = math.ceil((self.runs or MOST_RUNS) * lap / LAPS) - len(self.times)
            self._time(call, max(1, min(burst, left_in_lap)), self.times, self.clock)
            elapsed = perf_counter_ns() - start
            count = len(self.times)
            done = self._share_done(elapsed)
            burst = min(BURST_GROWTH * count, max(1, round(count * BURST_NS / elapsed)))
            if done * LAPS >= lap:
                lap = int(done * LAPS) + 1
                self._mark_with_counters("lap", count)
            if elapsed > progress_shown_at + BURST_NS:
                progress_shown_at = elapsed
                self.mark("progress", min(done, 1))

    def _time(self, call: Call, count: int, times: list[int], clock: str) -> None:
        if not self.facts.get("pause_ns"):
            self._time_in_a_row(call, count, times, clock)
            return
        for _ in range(count):
            self._pause()
            self._time_in_a_row(call, 1, times, clock)

    def _time_in_a_row(self, call: Call, count: int, times: list[int], clock: str) -> None:
        if self._reader:
            self._time_streams(call, count, times, self._reader)
            return
        driver = cuda.in_use()
        if self._lazy_result:
            call = _waiting_for_result(call)
        if driver is None:
            _time_on_host(call, count, times)
        elif clock == "cuda":
            self._time_with_events(call, count, times, driver)
        else:
            _time_with_waits(call, count, times, driver)

    def _time_streams(self, call: Call, count: int, times: list[int], reader: streams.Reader) -> None:
        for _ in range(count):
            wait = _waiting_for_items(self._lazy_result)
            start = perf_counter_ns()
            stream = call()
            reading = reader.read(stream, perf_counter_ns() - start, wait)
            self._items.add(reading.items)
            times.append(reading.whole_ns)

    def _time_with_events(self, call: Call, count: int, times: list[int], driver: cuda.Cuda) -> None:
        context = driver.context_on(self.device)
        if context is None and self.device is not None:
            remedy = "check that it uses its device"
            raise Problem("cpu_fallback", f"it was asked for cuda:{self.device} and never used that GPU; {remedy}")
        if context is None:
            raise cuda.CudaError('clock="cuda" needs a CUDA context, and the call made none; use the wall clock')
        first = len(times)
        start = perf_counter_ns()
        driver.time_with_events(call, context, pytorch.stream(self.device), count, times)
        # The events should see a tenth of the wall time, with a millisecond allowed for each call's own overhead.
        if perf_counter_ns() - start > 10 * sum(times[first:]) + count * 1e6:
            self._note(ELSEWHERE)

    def report(self) -> None:
        kinds = {"ns": self.times, "first_item_ns": self._items.first_ns, "next_item_ns": self._items.next_ns}
        for start in range(0, max(map(len, kinds.values())), TIMES_PER_RECORD):
            part = {kind: times[start : start + TIMES_PER_RECORD] for kind, times in kinds.items()}
            self.mark("record", {"type": "times", **part})
        self.mark("record", {**self.facts, "type": "bench", "clock": self.clock, "versions": versions()})


def versions() -> dict[str, str]:
    found = {"python": ".".join(map(str, sys.version_info[:3]))}
    for name in ("onnxruntime", "torch", "jax", "tensorflow", "cupy", "tensorrt"):
        if version := getattr(sys.modules.get(name), "__version__", None):
            found[name] = str(version)
    return found
