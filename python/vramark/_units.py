"""Sizes and times as arguments: numbers of bytes and seconds, or text as on the command line."""

import numbers

from . import _native
from ._errors import UsageError

MIB = 1 << 20
LONGEST_PAUSE_SECONDS = 3600


def _number(value: object) -> float | None:
    return float(value) if isinstance(value, numbers.Real) and not isinstance(value, bool) else None


def size(name: str, value: float | str) -> int:
    if isinstance(value, str):
        try:
            return _native.parse_size(value)
        except ValueError as error:
            raise UsageError(f"{name}: {error}") from None
    number = _number(value)
    # A small fraction, like 7.5, was meant as gigabytes.
    if number is None or not 0 <= number < 2**63 or (number < MIB and not number.is_integer()):
        raise UsageError(f"{name}: {value!r} is not a size: give a number of bytes, or text like '8GiB'")
    return int(value)


def interval(value: float | str) -> float:
    try:
        seconds = _native.parse_time(value) if isinstance(value, str) else _number(value)
        if seconds is None:
            raise ValueError(f"{value!r} is not a time: give a number of seconds, or text like '1ms'")
        return _native.check_interval(seconds)
    except ValueError as error:
        raise UsageError(f"interval: {error}") from None


def pause(value: float | str) -> float:
    try:
        seconds = _native.parse_time(value) if isinstance(value, str) else _number(value)
    except ValueError as error:
        raise UsageError(f"pause: {error}") from None
    if seconds is None or not 0 <= seconds <= LONGEST_PAUSE_SECONDS:
        raise UsageError(f"pause: {value!r} is not a time of up to an hour: give seconds, or text like '100ms'")
    return seconds
