"""The timing loop."""

import contextlib
import dataclasses
import itertools
import sys
import types
from collections.abc import Callable, Iterator, Mapping
from time import perf_counter_ns
from typing import Any

from . import cuda, pytorch
from .problem import Problem

Call = Callable[[], object]
#: Tells the recorder something: see `Mark` in vramark-probe.
Mark = Callable[[str, object], None]

MAX_RUNS = 10_000_000
#: Where the counts are left open: the most calls, and the time to aim for, in nanoseconds.
WARMUP_CALLS, WARMUP_TIME = 10, 1e9
FEWEST_RUNS, MOST_RUNS, RUN_TIME = 10, 100_000, 2e9
#: The timed calls pause this often for the memory to be read, which shows a leak.
LAPS = 4
ELSEWHERE = (
    "The CUDA events saw little of the calls' time. Work on the host, other streams or other GPUs needs the wall clock."
)
NO_CUDA = "The call uses no CUDA, so it was timed with the wall clock."


def _waits_itself(result: object, depth: int = 0) -> list[Any]:
    """The parts of a result that can be waited for, as JAX's arrays can."""
    if hasattr(type(result), "block_until_ready"):
        return [result]
    leaves = getattr(sys.modules.get("jax.tree_util"), "tree_leaves", None)
    if leaves and not depth:
        # It refuses some things, such as a dict whose keys cannot be sorted.
        with contextlib.suppress(Exception):
            return [found for leaf in leaves(result) for found in _waits_itself(leaf, 1)]
    if dataclasses.is_dataclass(result) and not isinstance(result, type):
        result = [getattr(result, field.name, None) for field in dataclasses.fields(result)]
    parts = result.values() if isinstance(result, Mapping) else result if isinstance(result, (list, tuple)) else ()
    return [found for part in itertools.islice(parts, 1000 * (depth < 4)) for found in _waits_itself(part, depth + 1)]


def wait_for(result: object) -> bool:
    """Waits for a call's asynchronous work, and returns whether the result itself had to be waited for."""
    parts = _waits_itself(result)
    for part in parts:
        part.block_until_ready()
    if driver := cuda.in_use():
        driver.wait()
    return bool(parts)


def _waiting_for_result(call: Call) -> Call:
    def call_and_wait() -> None:
        for part in _waits_itself(call()):
            part.block_until_ready()

    return call_and_wait


def _time_on_host(call: Call, count: int, times: list[int]) -> None:
    now, keep = perf_counter_ns, times.append
    for _ in itertools.repeat(None, count):
        start = now()
        call()
        keep(now() - start)


def _time_with_waits(call: Call, count: int, times: list[int], driver: cuda.Cuda) -> None:
    now, contexts = perf_counter_ns, driver.contexts()
    wait = driver.waiter(contexts)
    for _ in itertools.repeat(None, count):
        start = now()
        call()
        wait()
        end = now()
        # Looking for new contexts stays out of the time, unless there is one whose work has yet to be waited for.
        if (found := driver.contexts()) != contexts:
            contexts, wait = found, driver.waiter(found)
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
    _lazy_result: bool = False

    @contextlib.contextmanager
    def phase(self, name: str) -> Iterator[None]:
        self._edge("enter", name)
        try:
            yield
        finally:
            self._edge("leave", None)

    def _edge(self, kind: str, value: object) -> None:
        if counters := pytorch.counters():
            self.mark("torch", counters)
        self.mark(kind, value)

    def first(self, call: Call) -> None:
        wait_for(None)
        with self.phase("first call"):
            start = perf_counter_ns()
            self._lazy_result = wait_for(result := call())
            self.facts["first_ns"] = perf_counter_ns() - start
        if isinstance(result, (types.CoroutineType, types.GeneratorType, types.AsyncGeneratorType)):
            getattr(result, "close", lambda: None)()
            remedy = "wrap it in asyncio.run(...) or list(...)"
            raise Problem(
                "bad_model", f"the call returned a {type(result).__name__}, whose work has not begun; {remedy}"
            )

    def rest(self, call: Call) -> None:
        """Warms up, then times. Ctrl-C keeps the calls that were timed, if there are any."""
        warm: list[int] = []
        with self.phase("warm-up") if self.warmup != 0 else contextlib.nullcontext():
            while len(warm) < (WARMUP_CALLS * (sum(warm) < WARMUP_TIME) if self.warmup is None else self.warmup):
                self._time(call, 1, warm, "wall")
        self.facts["warmup"] = len(warm)
        if self.clock == "cuda" and cuda.in_use() is None:
            self.clock, self.facts["notes"] = "wall", [NO_CUDA]
        try:
            with self.phase("timed calls"):
                self._timed(call)
        except KeyboardInterrupt:
            self.facts["interrupted"] = True
            if not self.times:
                raise

    def _timed(self, call: Call) -> None:
        self._edge("lap", 0)
        times, start, done, step, lap, shown = self.times, perf_counter_ns(), 0.0, 1, 1, 0.0
        while done < 1:
            left = -(-(self.runs or MOST_RUNS) * lap // LAPS) - len(times)
            self._time(call, max(1, min(step, left)), times, self.clock)
            elapsed, count = perf_counter_ns() - start, len(times)
            done = (
                count / self.runs if self.runs else min(count / FEWEST_RUNS, max(elapsed / RUN_TIME, count / MOST_RUNS))
            )
            # Nothing else happens between calls for a tenth of a second or so.
            step = min(4 * count, max(1, round(count * 1e8 / elapsed)))
            if done * LAPS >= lap:
                lap = int(done * LAPS) + 1
                self._edge("lap", count)
            if elapsed > shown + 1e8:
                shown = elapsed
                self.mark("progress", min(done, 1))

    def _time(self, call: Call, count: int, times: list[int], clock: str) -> None:
        driver = cuda.in_use()
        if self._lazy_result:
            call = _waiting_for_result(call)
        if driver is None:
            _time_on_host(call, count, times)
        elif clock == "cuda":
            self._time_with_events(call, count, times, driver)
        else:
            _time_with_waits(call, count, times, driver)

    def _time_with_events(self, call: Call, count: int, times: list[int], driver: cuda.Cuda) -> None:
        context = driver.context_on(self.device)
        if context is None and self.device is not None:
            remedy = "check that it uses its device"
            raise Problem("cpu_fallback", f"it was asked for cuda:{self.device} and never used that GPU; {remedy}")
        if context is None:
            raise cuda.CudaError('clock="cuda" needs a CUDA context, and the call made none; use the wall clock')
        start, first = perf_counter_ns(), len(times)
        driver.time_with_events(call, context, pytorch.stream(self.device), count, times)
        if perf_counter_ns() - start > 10 * sum(times[first:]) + count * 1e6:
            self.facts["notes"] = [ELSEWHERE]

    def report(self) -> None:
        for start in range(0, len(self.times), 10_000):
            self.mark("record", {"type": "times", "ns": self.times[start : start + 10_000]})
        self.mark("record", {"type": "bench", "clock": self.clock, "versions": versions(), **self.facts})


def versions() -> dict[str, str]:
    found = {"python": ".".join(map(str, sys.version_info[:3]))}
    for name in ("onnxruntime", "torch", "jax", "tensorflow", "cupy", "tensorrt"):
        if version := getattr(sys.modules.get(name), "__version__", None):
            found[name] = str(version)
    return found
