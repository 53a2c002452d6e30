"""Raises KeyboardInterrupt before each instruction in turn of one way to measure, and checks what that leaves behind.

Its arguments are the way, and the endings of the names of the files to interrupt, with commas between them.
"""

import contextlib
import itertools
import sys
import types
import warnings

import pytest_vramark

import vramark
from vramark import _nesting, _notebook

TRACED = tuple(sys.argv[2].split(","))
owners = []


def remember_instances(owner_class):
    init = owner_class.__init__

    def remembering(self, *args, **kwargs):
        init(self, *args, **kwargs)
        owners.append(self)

    owner_class.__init__ = remembering


def drive(coroutine):
    try:
        while True:
            coroutine.send(None)
    except StopIteration:
        pass


@types.coroutine
def pause():
    yield


def statement():
    with vramark.measure("a"):
        pass


def failing_statement():
    try:
        with vramark.measure("a"):
            raise LookupError
    except LookupError:
        pass


def calls():
    block = vramark.measure("a").start()
    try:
        pass
    finally:
        block.stop()


def decorator():
    vramark.measure(quiet=True)(lambda: None)()


def coroutine():
    @vramark.measure(quiet=True)
    async def work():
        await pause()

    drive(work())


def generator():
    @vramark.measure(quiet=True)
    def items():
        with vramark.measure("inner"):
            yield
            yield

    for count in (1, 3):
        with contextlib.closing(items()) as made:
            next(made)
            with vramark.measure("callers") as callers:
                try:
                    list(itertools.islice(made, count))
                    made.close()
                finally:
                    assert _nesting._entered.get()[0].block is callers._block


def async_generator():
    @vramark.measure(quiet=True)
    async def items():
        with vramark.measure("inner"):
            await pause()
            yield

    async def consume():
        async for _ in items():
            pass

    drive(consume())


def benchmark():
    vramark.bench(lambda: None, warmup=0, runs=1, quiet=True)


def monitor():
    with vramark.Monitor("index"):
        pass


def plugin():
    item = types.SimpleNamespace(name="test", _vram_budget=1 << 40)
    list(pytest_vramark.pytest_runtest_call(item))


def notebook():
    callbacks = []
    events = types.SimpleNamespace(register=lambda _, callback: callbacks.append(callback), unregister=lambda *_: None)
    cell = types.SimpleNamespace(
        info=types.SimpleNamespace(silent=False, raw_cell="%%vramark\npass"), error_in_exec=None
    )
    shell = types.SimpleNamespace(
        events=events,
        displayhook=types.SimpleNamespace(exec_result=cell),
        display_pub=types.SimpleNamespace(publish=lambda _: None),
    )
    try:
        _notebook._start(shell, "")
    finally:
        for callback in callbacks:
            callback(cell)


def interrupt_anew(scenario, tried):
    """Interrupts before the first instruction that is not in `tried`. Returns its place, if any, and the exception."""
    interrupted_at = None

    def trace(frame, event, _):
        nonlocal interrupted_at
        code = frame.f_code
        if not code.co_filename.endswith(TRACED) and code not in (statement.__code__, failing_statement.__code__):
            return None
        frame.f_trace_opcodes = True
        place = (code.co_filename, frame.f_lineno, frame.f_lasti, frame.f_back.f_lasti)
        if event == "opcode" and place not in tried:
            tried.add(place)
            interrupted_at = place
            raise KeyboardInterrupt
        return trace

    # Python 3.12 reports instructions only if some frame has asked for them before this.
    sys._getframe().f_trace_opcodes = True
    sys.settrace(trace)
    try:
        scenario()
    except KeyboardInterrupt as error:
        return interrupted_at, error
    finally:
        sys.settrace(None)
    return interrupted_at, None


warnings.simplefilter("ignore", vramark.BudgetWarning)
tried = set()
with vramark.measure("outermost") as outermost:
    remember_instances(vramark.Measurement)
    remember_instances(vramark.Monitor)
    place = True
    while place:
        owners.clear()
        # The exception is kept, as a notebook keeps it, and with it every frame that it came through.
        place, error = interrupt_anew(globals()[sys.argv[1]], tried)
        natives = [owner._native if isinstance(owner, vramark.Monitor) else owner._block for owner in owners]
        assert not any(native and native.running for native in natives), place
        assert [entry.block for entry in _nesting.outer()] == [outermost._block], place
        assert sys.get_asyncgen_hooks() == (None, None), place
print(len(tried))
