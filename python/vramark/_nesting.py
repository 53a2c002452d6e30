"""Which running blocks a new one is a phase of."""

import contextvars
import inspect
import sys
from types import FrameType
from typing import NamedTuple

from . import _native


class Entered(NamedTuple):
    block: _native.Block
    #: It prints a report when it ends, with its phases in it.
    prints: bool
    #: The generator that entered it, and that generator's task. While it is suspended, its block adopts nothing.
    generator: FrameType | None
    task: object


#: The blocks entered in this context, innermost first. Some may have ended since.
_entered: contextvars.ContextVar[tuple[Entered, ...]] = contextvars.ContextVar("vramark", default=())


def _current_task() -> object:
    asyncio = sys.modules.get("asyncio")
    if asyncio is None or asyncio._get_running_loop() is None:
        return None
    return asyncio.current_task()


def outer() -> list[Entered]:
    def suspended(entry: Entered) -> bool:
        return entry.generator is not None and entry.generator.f_back is None and entry.task is _current_task()

    return [entry for entry in _entered.get() if entry.block.running and not suspended(entry)]


def _may_be_suspended(frame: FrameType) -> bool:
    """Whether the frame is a generator's, and the code that it yields to belongs outside its block."""
    if not frame.f_code.co_flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR):
        return False
    # A decorated generator keeps its block to itself by other means.
    if frame.f_globals.get("__name__") == "vramark._decorate":
        return False
    # Context managers and fixtures yield in order to have their callers' code inside the block.
    resumed_by = frame.f_back.f_globals.get("__name__", "") if frame.f_back else ""
    return not resumed_by.startswith(("contextlib", "_pytest", "pytest", "pluggy"))


def enter(block: _native.Block, prints: bool, frame: FrameType) -> None:
    if _may_be_suspended(frame):
        entry = Entered(block, prints, generator=frame, task=_current_task())
    else:
        entry = Entered(block, prints, generator=None, task=None)
    _entered.set((entry, *_entered.get()))


def forget_ended() -> None:
    _entered.set(tuple(entry for entry in _entered.get() if entry.block.running))


class Private:
    """Keeps the blocks of a measured generator to itself: they apply only between `enter` and `leave`."""

    def __init__(self) -> None:
        self._own = _entered.get()
        #: None while the generator is suspended.
        self._callers: tuple[Entered, ...] | None = None

    def enter(self) -> None:
        self._callers = _entered.get()
        _entered.set(self._own)

    def leave(self) -> None:
        """It can be called again, after an interrupt at any point of `enter` or of itself."""
        if self._callers is not None:
            self._own = _entered.get()
            _entered.set(self._callers)
            self._callers = None

    def __enter__(self) -> None:
        self.enter()

    def __exit__(self, *_: object) -> None:
        self.leave()
