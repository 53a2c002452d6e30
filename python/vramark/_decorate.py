"""Wraps a function of any kind so that each call is measured to its end."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from contextlib import AbstractContextManager, closing, suppress
from types import AsyncGeneratorType
from typing import Any

from ._nesting import Private


def _first_step(generator: AsyncGenerator[Any, Any]) -> Coroutine[Any, Any, Any]:
    """The event loop must not learn of this generator, or on shutdown it would close it and its wrapper at once."""
    hooks = sys.get_asyncgen_hooks()
    try:
        sys.set_asyncgen_hooks(None, lambda _: None)
        step = generator.asend(None)
        sys.set_asyncgen_hooks(*hooks)
    except BaseException:
        # An interrupt could break into a `finally` before it had done this.
        sys.set_asyncgen_hooks(*hooks)
        raise
    return step


def _relay(inner: Generator[Any, Any, Any], private: Private) -> Generator[Any, Any, Any]:
    """As `yield from inner`, but it leaves `private` while it is suspended."""
    resume: Callable[[Any], Any] = inner.send
    sent = None
    while True:
        try:
            item = resume(sent)
        except StopIteration as stop:
            return stop.value
        private.leave()
        try:
            resume, sent = inner.send, (yield item)
        except BaseException as error:
            resume, sent = inner.throw, error
        private.enter()


class _AsyncRelay:
    """An asynchronous generator's next step. `with` passes an exception on to it, and `async with` closes it."""

    def __init__(self, inner: AsyncGeneratorType[Any, Any]) -> None:
        self._inner = inner
        self.step = _first_step(inner)

    def send(self, value: object) -> None:
        self.step = self._inner.asend(value)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if error is not None:
            self.step = self._inner.athrow(error)
        return True

    async def __aenter__(self) -> _AsyncRelay:
        return self

    async def __aexit__(self, *_: object) -> None:
        # After an interrupt in its wrapper, it is still suspended, perhaps inside blocks of its own.
        if self._inner.ag_running:
            with suppress(GeneratorExit, RuntimeError, StopAsyncIteration, StopIteration):
                self.step.throw(GeneratorExit)
        else:
            await self._inner.aclose()


def wrap(function: Callable[..., Any], new_block: Callable[[], AbstractContextManager[object]]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        with new_block():
            return function(*args, **kwargs)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        with new_block():
            return await function(*args, **kwargs)

    # In both generators, `finally` is for an interrupt that breaks into the ending of `with private`. They have no
    # inner `try`, since Python 3.11 compiles that to an instruction which no handler covers.
    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        private = Private()
        try:
            with private, new_block(), closing(function(*args, **kwargs)) as inner:
                return (yield from _relay(inner, private))
        finally:
            private.leave()

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        private = Private()
        try:
            with private, new_block(), suppress(StopAsyncIteration):
                async with _AsyncRelay(function(*args, **kwargs)) as relay:
                    while True:
                        item = await relay.step
                        private.leave()
                        with relay:
                            relay.send((yield item))
                        private.enter()
        finally:
            private.leave()

    kinds: list[tuple[Callable[[object], bool], Callable[..., Any]]] = [
        (inspect.isasyncgenfunction, async_generator),
        (inspect.isgeneratorfunction, generator),
        (inspect.iscoroutinefunction, coroutine),
    ]
    forms = (function, type(function).__call__)
    wrapper = next((wrapper for is_kind, wrapper in kinds if any(map(is_kind, forms))), call)
    return functools.update_wrapper(wrapper, function, updated=("__dict__",) if inspect.isfunction(function) else ())


def makes_context_manager(function: object) -> bool:
    code = getattr(function, "__code__", None)
    return code is not None and code.co_name == "helper" and "contextlib" in code.co_filename
