"""`measure`: a decorator, a block, or a pair of calls."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterable
from types import FrameType, TracebackType
from typing import Any, ParamSpec, Protocol, TypeVar, overload

from . import _console, _decorate, _native, _nesting, _units
from ._edges import Edges
from ._encoding import printable
from ._errors import BudgetExceeded, BudgetWarning, UsageError, WriteError
from ._sampler import sampler
from ._summary import Summary

P = ParamSpec("P")
R = TypeVar("R", covariant=True)

MAX_NAME_LENGTH = 1000

edges = Edges("_block")


def _torch_counters() -> str | None:
    if "torch" not in sys.modules:
        return None
    from ._harness import pytorch

    counters = pytorch.counters()
    return json.dumps(counters) if counters else None


def _is_failure(error: BaseException | None) -> bool:
    """A closed generator and `sys.exit(0)` end a block with an exception, but end it well."""
    if isinstance(error, SystemExit):
        return bool(error.code)
    return error is not None and not isinstance(error, GeneratorExit)


def _lacked_gpu_memory(error: BaseException) -> bool:
    from ._harness.problem import is_out_of_gpu_memory

    # An exception's own code runs when it is put into words, and must not replace it with another.
    with contextlib.suppress(Exception):
        return is_out_of_gpu_memory(error)
    return False


class Measured(Protocol[P, R]):
    """A decorated function."""

    #: Its latest measurement; None before the first call.
    last: Measurement | None

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...
    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Measured[P, R]: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None) -> Measured[..., R]: ...


class Measurement(Summary):
    """What `measure` returns. Its attributes are the summary's; while it runs, they give the figures so far."""

    __module__ = "vramark"

    def __init__(self, name: str | None, budget: int | None, interval: float, quiet: bool | None, sync: bool) -> None:
        self._name = name
        self._budget = budget
        self._interval = interval
        self._quiet = quiet
        self._sync = sync
        self._block: _native.Block | None = None
        self._final: dict[str, Any] | None = None
        self._prints = False

    @edges.start
    def start(self) -> Measurement:
        return self._start(sys._getframe(1))

    @edges.stop
    def stop(self) -> Measurement:
        """Ends the measurement. Over budget, it raises `BudgetExceeded`."""
        self._stop(None)
        return self

    @edges.start
    def __enter__(self) -> Measurement:
        return self._start(sys._getframe(1))

    @edges.exit
    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._stop(error)

    def __call__(self, function: Callable[P, R]) -> Measured[P, R]:
        """Decorates `function`, so that each call is a new measurement with this one's settings."""
        if isinstance(function, (staticmethod, classmethod)):
            return type(function)(self(function.__func__))  # type: ignore[return-value]
        if not callable(function) or isinstance(function, type):
            raise UsageError(f"measure can decorate a function or a method, not {function!r}")
        if _decorate.makes_context_manager(function):
            raise UsageError("put @vramark.measure below @contextmanager, or it would miss the body")
        name = self._name or getattr(function, "__name__", type(function).__name__)

        def new_block() -> Measurement:
            wrapper.last = block = Measurement(name, self._budget, self._interval, bool(self._quiet), self._sync)
            return block

        wrapper: Any = _decorate.wrap(function, new_block)
        wrapper.last = None
        return wrapper  # type: ignore[no-any-return]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the recording, for `vramark report`."""
        try:
            self._started().save(path)
        except OSError as error:
            raise WriteError(f"cannot write {os.fspath(path)}: {error}; choose another path") from None

    def _start(self, caller: FrameType) -> Measurement:
        if self._block and self._block.running:
            raise UsageError("this measurement is already running; call vramark.measure() again for a second one")
        name = self._name or f"{os.path.basename(caller.f_code.co_filename)}:{caller.f_lineno}"
        name = name[:MAX_NAME_LENGTH].encode(errors="backslashreplace").decode()
        sampler().await_start(is_needed=self._budget is not None)
        outer = _nesting.outer()
        # A phase of a block that prints appears in that block's report.
        self._prints = self._quiet is False and not any(entry.prints for entry in outer)
        self._wait_for_gpu()
        blocks = [entry.block for entry in outer]
        settings = (sampler(), name, self._interval, self._budget, blocks, _torch_counters())
        self._final = None
        _native.construct_into(self, "_block", _native.Block, *settings)
        _nesting.enter(self._started(), self._prints, caller)
        return self

    def _stop(self, error: BaseException | None) -> None:
        block = self._started()
        if block.running:
            self._wait_for_gpu()
        ended = time.perf_counter()
        exception = type(error).__name__ if _is_failure(error) else None
        out_of_memory = error is not None and _lacked_gpu_memory(error)
        counters = _torch_counters()
        was_running = block.stop(exception, out_of_memory, counters, late=time.perf_counter() - ended)
        _nesting.forget_ended()
        if not was_running:
            return
        if self._prints:
            _console.write(block.text(_console.has_color()))
        if self._budget is not None and exception is None:
            self._act_on_verdict(may_raise=error is None)

    def _wait_for_gpu(self) -> None:
        if self._sync:
            from ._harness import cuda

            # A fault in the GPU's work stays with the context, and is the program's own to meet.
            with contextlib.suppress(cuda.CudaError):
                if driver := cuda.in_use():
                    sampler().read_now()
                    driver.wait()

    def _act_on_verdict(self, may_raise: bool) -> None:
        budget = self.budget
        assert budget is not None
        if budget.verdict == "inconclusive":
            warnings.warn(f"{self.name}: {self._started().budget_doubt()}", BudgetWarning, stacklevel=4)
        elif budget.verdict == "fail":
            assert self.peak_bytes is not None
            peak, limit, excess = map(
                _native.format_size, (self.peak_bytes, budget.bytes, self.peak_bytes - budget.bytes)
            )
            message = f"{self.name} held {peak} of GPU memory, {excess} over its budget of {limit}"
            if may_raise:
                raise BudgetExceeded(message, self)
            warnings.warn(message, BudgetWarning, stacklevel=4)

    def _started(self) -> _native.Block:
        if self._block is None:
            raise UsageError("this measurement has not started; use it in a `with` statement, or call start()")
        return self._block

    def _data(self) -> dict[str, Any]:
        if self._final is not None:
            return self._final
        block = self._started()
        is_final = block.whole
        data: dict[str, Any] = json.loads(block.summary())
        if is_final:
            self._final = data
        return data

    def _keys(self) -> Iterable[str]:
        return Summary.__annotations__.keys() - {"_parts"}

    def __reduce__(self) -> tuple[type[Summary], tuple[dict[str, Any]]]:
        """It travels to another process as its summary."""
        return Summary, (self._data(),)

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __str__(self) -> str:
        return printable(self._report()) if self._block else repr(self)

    def _report(self) -> str:
        return self._started().text(False).rstrip("\n")

    def _repr_html_(self) -> str | None:
        return self._block.html() if self._block else None

    def __repr__(self) -> str:
        return printable(self._outline())

    def _outline(self) -> str:
        if self._block is None:
            return f"<Measurement {self._name!r}, not started>"
        if self._block.running:
            return f"<Measurement {self._name!r}, running>"
        peak = "unknown" if self.peak_bytes is None else _native.format_size(self.peak_bytes)
        return f"<Measurement {self.name!r}, peak {peak} in {_native.format_time(self.seconds)}>"


@overload
def measure(
    name: Callable[P, R],
    /,
    *,
    budget: int | str | None = ...,
    interval: float | str = ...,
    quiet: bool | None = ...,
    sync: bool = ...,
) -> Measured[P, R]: ...
@overload
def measure(
    name: str | None = ...,
    *,
    budget: int | str | None = ...,
    interval: float | str = ...,
    quiet: bool | None = ...,
    sync: bool = ...,
) -> Measurement: ...
def measure(
    name: Callable[P, R] | str | None = None,
    *,
    budget: int | str | None = None,
    interval: float | str = 0.001,
    quiet: bool | None = None,
    sync: bool = False,
) -> Measured[P, R] | Measurement:
    """Measures the peak GPU memory, host memory and time of this process and its descendants.

    Use it as `@measure`, as `with measure("name") as m:`, or as `m = measure().start()` and `m.stop()`.
    Blocks inside it become its phases.

    budget: the most that the process may hold on any one GPU, in bytes or like "8GiB".
    interval: the fastest sampling, in seconds or like "1ms".
    quiet: whether to leave out the report on standard error. A decorator prints it by default; a block does not.
    sync: wait for the GPU's work at both ends, so that `seconds` includes it. This breaks a CUDA graph capture.
    """
    limit = None if budget is None else _units.size("budget", budget)
    if name is None or isinstance(name, str):
        return Measurement(name, limit, _units.interval(interval), quiet, sync)
    return Measurement(None, limit, _units.interval(interval), quiet, sync)(name)
