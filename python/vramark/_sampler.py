"""The process's one sampler: made at first use, parked around a fork, and left behind by the child."""

import os
import threading

from . import _native

_sampler: _native.Sampler | None = None
_creating = threading.Lock()
#: The samplers that forks under way have parked.
_parked: list[_native.Sampler | None] = []


def sampler() -> _native.Sampler:
    global _sampler
    with _creating:
        if _sampler is None:
            _sampler = _native.Sampler()
        return _sampler


def _before_fork() -> None:
    current = _sampler
    _parked.append(current)
    if current:
        current.park()


def _in_parent() -> None:
    if _parked and (parked := _parked.pop()):
        parked.resume()


def _in_child() -> None:
    global _sampler, _creating
    _sampler = None
    _creating = threading.Lock()
    _parked.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
