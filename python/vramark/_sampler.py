"""The process's one sampler: made at first use, parked around a fork, and left behind by the child."""

import os

from . import _native

#: By PID. `setdefault` needs no lock, which an interrupt or a fork could leave held.
_samplers: dict[int, _native.Sampler] = {}
#: The samplers that forks under way have parked.
_parked: list[_native.Sampler | None] = []


def sampler() -> _native.Sampler:
    return _samplers.get(os.getpid()) or _samplers.setdefault(os.getpid(), _native.Sampler())


def _before_fork() -> None:
    current = _samplers.get(os.getpid())
    _parked.append(current)
    if current:
        current.park()


def _in_parent() -> None:
    if _parked and (parked := _parked.pop()):
        parked.resume()


def _in_child() -> None:
    _samplers.clear()
    _parked.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
