"""Decorators for the methods that start and stop a measurement. However one is interrupted, nothing runs on."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from . import _native

Method = TypeVar("Method", bound=Callable[..., Any])


class Edges:
    """For a class whose `attribute` holds its native object, or None."""

    def __init__(self, attribute: str) -> None:
        self._attribute = attribute

    def start(self, method: Method) -> Method:
        return self._wrap(method, _native.Side.Start)

    def stop(self, method: Method) -> Method:
        return self._wrap(method, _native.Side.Stop)

    def exit(self, method: Method) -> Method:
        return self._wrap(method, _native.Side.Exit)

    def _wrap(self, method: Method, side: _native.Side) -> Method:
        return cast(Method, functools.update_wrapper(_native.Edge(method, side, self._attribute), method))
