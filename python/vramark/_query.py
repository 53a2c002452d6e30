"""nvidia-smi's fields, once or at a steady pace."""

from __future__ import annotations

import collections
import datetime
import threading
from collections.abc import Iterable
from typing import Any

from . import _native, _units
from ._edges import Edges
from ._errors import UsageError
from ._sampler import sampler

DEFAULT_FIELDS = (
    "index",
    "uuid",
    "name",
    "timestamp",
    "memory.total",
    "memory.free",
    "memory.used",
    "utilization.gpu",
    "utilization.memory",
)
PEAK = "memory.peak"

Row = dict[str, Any]

edges = Edges("_native")


def _names(fields: Iterable[str | Iterable[str]], ignored: str | None = None) -> list[str]:
    """Takes names one by one, in lists, or with commas between them."""
    names: list[str] = []
    for field in fields:
        for text in field if isinstance(field, Iterable) and not isinstance(field, str) else [field]:
            if not isinstance(text, str):
                raise UsageError(f"{text!r} is not the name of a field, like 'memory.used'")
            names += [name.strip() for name in text.split(",")]
    if not names:
        return list(DEFAULT_FIELDS)
    names = [name for name in names if name != ignored]
    try:
        _native.check_fields(names)
    except ValueError as error:
        raise UsageError(str(error)) from None
    return names


def _row(names: list[str], values: list[Any]) -> Row:
    row = dict(zip(names, values, strict=True))
    for name, value in row.items():
        if name.lower() == "timestamp" and isinstance(value, float):
            row[name] = datetime.datetime.fromtimestamp(value)
    return row


def query(*fields: str | Iterable[str], text: bool = False) -> list[Row]:
    """One dict per GPU, with nvidia-smi's names and units (MiB, %, W, MHz); none without a driver.

    Values are numbers, strings, booleans, or a local `datetime`; what is unknown is None.

    text: give the strings that nvidia-smi prints instead, like "19 MiB" and "[N/A]".
    """
    names = _names(fields)
    return [_row(names, values) for values in _native.rows(sampler(), names, text)]


class Monitor:
    """Takes `query`'s rows in the background, the first of them as it starts.

    Each row also has "memory.peak": the card's highest "memory.used" since the row before, sampled every millisecond.
    In a notebook, it displays as charts.

    interval: the time between ticks, in seconds or like "100ms".
    max_rows: beyond this many, the oldest rows go, and `dropped` counts them.
    """

    __module__ = "vramark"

    def __init__(
        self,
        *names: str | Iterable[str],
        fields: str | Iterable[str] = (),
        interval: float | str = 1.0,
        max_rows: int = 100_000,
    ) -> None:
        if isinstance(max_rows, bool) or not isinstance(max_rows, int) or not 0 < max_rows < 2**63:
            raise UsageError(f"max_rows: {max_rows!r} is not a whole number above zero")
        self._names = _names([*names, fields], ignored=PEAK)
        self._interval = _units.interval(interval)
        self._max_rows = max_rows
        self._reading = threading.RLock()
        self._native: _native.Monitor | None = None
        self._rows: collections.deque[Row] = collections.deque(maxlen=max_rows)
        self._taken = 0

    @edges.start
    def start(self) -> Monitor:
        if self._native and self._native.running:
            raise UsageError("this monitor is already running")
        self._taken = 0
        self._rows.clear()
        self._native = _native.Monitor(sampler(), self._names, self._interval, self._max_rows)
        return self

    @edges.stop
    def stop(self) -> list[Row]:
        if self._native:
            self._native.stop()
        return self.rows

    @property
    def rows(self) -> list[Row]:
        """The rows so far: one per GPU per tick."""
        with self._reading:
            new, dropped = self._native.rows(self._taken) if self._native else ([], 0)
            self._taken = max(self._taken, dropped) + len(new)
            for values, peak in new:
                self._rows.append({**_row(self._names, values), PEAK: peak})
            return list(self._rows)

    @property
    def dropped(self) -> int:
        if self._native is None:
            return 0
        _, dropped = self._native.rows(start=2**63)
        return dropped

    def _repr_html_(self) -> str | None:
        return self._native.html() if self._native else None

    def __repr__(self) -> str:
        if self._native is None:
            return "<Monitor, not started>"
        return f"<Monitor, {'running' if self._native.running else 'stopped'}, rows: {len(self.rows):,}>"

    @edges.start
    def __enter__(self) -> Monitor:
        return self.start()

    @edges.exit
    def __exit__(self, *_: object) -> None:
        self.stop()
