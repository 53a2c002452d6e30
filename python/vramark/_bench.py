"""`bench`: latency and memory together."""

from __future__ import annotations

import gc
import json
import numbers
import os
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, overload

from . import _console, _native, _units
from ._encoding import printable
from ._errors import Error, UsageError
from ._measure import Measurement, measure
from ._record import Record
from ._sampler import sampler
from ._summary import Notice, Summary

#: ONNX Runtime's threads spin for 60 ms after a call, and would slow the next row.
PAUSE_SECONDS = 0.1
MAX_BATCH = 2**40
MAX_UNIT_LENGTH = 24


class Latency(Record):
    mean: float
    stddev: float | None
    min: float
    median: float
    p90: float
    p99: float
    max: float


class Benchmark(Summary):
    """A summary with a benchmark's figures too. It prints as a report."""

    _parts: ClassVar[dict[str, type[Record]]] = {
        **Summary._parts,
        "latency_seconds": Latency,
        "first_item_seconds": Latency,
        "next_item_seconds": Latency,
        "error": Notice,
    }
    device: str | None
    batch: int
    parameters: dict[str, Any]
    unit: str | None
    clock: str
    pause_seconds: float | None
    shell_seconds: float | None
    warmup: int
    runs: int
    load_seconds: float | None
    first_seconds: float
    latency_seconds: Latency
    streamed_items: int | None
    first_item_seconds: Latency | None
    next_item_seconds: Latency | None
    per_second: float
    items_per_second: float
    speedup: float | None
    speedup_uncertainty: float | None
    relative_speed: float | None
    relative_speed_uncertainty: float | None
    first_peak_bytes: int | None
    steady_peak_bytes: int | None
    growth_per_call_bytes: int | None
    versions: dict[str, str]
    inputs: list[dict[str, Any]]
    notes: list[str]
    error: Notice | None
    times: list[float]

    def __init__(self, data: dict[str, Any], measurement: Measurement) -> None:
        super().__init__(data)
        self._measurement: Measurement | None = measurement
        self._text = measurement._report()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_measurement": None}

    def metrics(self, prefix: str = "") -> dict[str, float]:
        metrics = super().metrics(prefix)
        for kind in ("latency_seconds", "first_item_seconds", "next_item_seconds"):
            latency = self._data().get(kind) or {}
            metrics |= {f"{prefix}{kind}/{key}": value for key, value in latency.items() if value is not None}
        return metrics

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the recording, for `vramark report`."""
        if self._measurement is None:
            raise UsageError("a copy of a benchmark has no recording; save the original")
        self._measurement.save(path)

    def _repr_html_(self) -> str | None:
        """A copy has no recording to draw, and shows as text."""
        return self._measurement._repr_html_() if self._measurement else None

    def __repr__(self) -> str:
        return printable(self._text)


class Comparison(Mapping[str, Benchmark]):
    """Benchmarks by name, with their speed-ups over the first. It prints as a table."""

    __module__ = "vramark"

    def __init__(self, measurements: dict[str, Measurement]) -> None:
        text, self._table = _native.compare([each._started() for each in measurements.values()])
        self._stored: dict[str, Any] = json.loads(text)
        rows = zip(measurements.items(), self._stored["results"], strict=True)
        self._rows = {name: Benchmark(data, measurement) for (name, measurement), data in rows}

    @property
    def results(self) -> list[Benchmark]:
        return list(self._rows.values())

    @property
    def peak_bytes(self) -> int | None:
        return self._stored["peak_bytes"]  # type: ignore[no-any-return]

    def to_dict(self) -> dict[str, Any]:
        return Record(self._stored).to_dict()

    def __getitem__(self, name: str) -> Benchmark:
        return self._rows[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def _repr_html_(self) -> str | None:
        blocks = [row._measurement._started() for row in self.results if row._measurement]
        return _native.compare_html(blocks) if blocks else None

    def __repr__(self) -> str:
        return printable(self._table.rstrip("\n"))


def _checked_count(name: str, value: object, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise UsageError(f"{name}: {value!r} is not a whole number from {least} to {most:,}")
    return int(value)


def _checked_unit(unit: object) -> str:
    if not isinstance(unit, str) or not unit.isprintable() or not 1 <= len(unit.strip()) <= MAX_UNIT_LENGTH:
        raise UsageError(f"unit: {unit!r} is not a word of up to {MAX_UNIT_LENGTH} characters, like 'tokens'")
    return unit.strip()


def _measure_call(
    name: str, call: Callable[[], object], budget: int | str | None, quiet: bool, facts: dict[str, Any], **settings: Any
) -> Measurement:
    from ._harness.cuda import CudaError
    from ._harness.problem import Problem
    from ._harness.timing import Harness

    shows_progress = not quiet and _console.is_terminal()

    def mark(kind: str, value: Any) -> None:
        if kind != "progress":
            measurement._started().mark(json.dumps({kind: value}))
        elif shows_progress:
            _console.write(_native.progress_bar(name, value))

    harness = Harness(mark, facts=dict(facts), **settings)
    with measure(name, budget=budget) as measurement:
        try:
            harness.first(call)
            harness.rest(call)
        except (CudaError, Problem) as error:
            raise Error(str(error)) from None
        finally:
            if shows_progress:
                _console.write(_native.progress_bar(name, None))
        harness.report()
    return measurement


@overload
def bench(
    call: Mapping[str, Callable[[], object]],
    /,
    *,
    warmup: int | None = ...,
    runs: int | None = ...,
    batch: int = ...,
    clock: str = ...,
    budget: int | str | None = ...,
    quiet: bool = ...,
    pause: float | str | None = ...,
    unit: str | None = ...,
) -> Comparison: ...
@overload
def bench(
    call: Callable[[], object],
    /,
    *,
    warmup: int | None = ...,
    runs: int | None = ...,
    batch: int = ...,
    clock: str = ...,
    budget: int | str | None = ...,
    quiet: bool = ...,
    name: str | None = ...,
    pause: float | str | None = ...,
    unit: str | None = ...,
) -> Benchmark: ...
def bench(
    call: Callable[[], object] | Mapping[str, Callable[[], object]],
    /,
    *,
    warmup: int | None = None,
    runs: int | None = None,
    batch: int = 1,
    clock: str = "wall",
    budget: int | str | None = None,
    quiet: bool = False,
    name: str | None = None,
    pause: float | str | None = None,
    unit: str | None = None,
) -> Benchmark | Comparison:
    """Times a call that takes no arguments, waiting for the GPU after each, and measures its memory.

    It is called once on its own, `warmup` times more, and then `runs` times for the figures. Given a dict of calls,
    it compares them. A generator that it returns, or an asynchronous one, is read to its end, and each item is timed.
    Ctrl-C returns what has been timed.

    warmup: by default 10, or as many as fit in a second.
    runs: by default as many as fit in two seconds, and at least 10.
    batch: the items in one call, or in one step of a generator, for `items_per_second`.
    clock: "wall", or "cuda" for CUDA events on PyTorch's current stream or else the default one.
    quiet: show no progress bar on a terminal.
    pause: idle time before each call, in seconds or like "100ms". It is not timed.
    unit: what an item is called, like "tokens".
    """
    from ._harness.timing import MAX_RUNS

    if clock not in ("wall", "cuda"):
        raise UsageError(f"clock: {clock!r} is neither 'wall' nor 'cuda'")
    settings = {
        "warmup": None if warmup is None else _checked_count("warmup", warmup, 0, MAX_RUNS),
        "runs": None if runs is None else _checked_count("runs", runs, 1, MAX_RUNS),
        "clock": clock,
    }
    facts = {
        "batch": _checked_count("batch", batch, 1, MAX_BATCH),
        "pause_ns": None if pause is None else round(_units.pause(pause) * 1e9) or None,
        "unit": None if unit is None else _checked_unit(unit),
    }
    calls = call if isinstance(call, Mapping) else {name or getattr(call, "__name__", type(call).__name__): call}
    if not calls or not all(map(callable, calls.values())):
        raise UsageError("bench needs something to call, like `lambda: model(x)`, or a dict of such things")
    sampler().await_start(is_needed=True)
    done: dict[str, Measurement] = {}
    for key, each in calls.items():
        try:
            if done:
                gc.collect()
                time.sleep(PAUSE_SECONDS)
            done[key] = _measure_call(str(key), each, budget, quiet, facts, **settings)
        except KeyboardInterrupt:
            if not done:
                raise
        if key not in done or not done[key].complete:
            break
    if isinstance(call, Mapping):
        return Comparison(done)
    [measurement] = done.values()
    return Benchmark(measurement._data(), measurement)
