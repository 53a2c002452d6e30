"""Standard error, whatever state the program has left it in."""

import contextlib
import os
import sys

from . import _native
from ._encoding import for_stream


def is_terminal() -> bool:
    with contextlib.suppress(AttributeError, OSError, ValueError):
        return sys.stderr.isatty() and os.environ.get("TERM") != "dumb" and _native.enable_escapes()
    return False


def has_color() -> bool:
    return is_terminal() and not os.environ.get("NO_COLOR")


def write(text: str) -> None:
    with contextlib.suppress(AttributeError, LookupError, OSError, ValueError):
        sys.stderr.write(for_stream(text, sys.stderr, errors="replace"))
        sys.stderr.flush()
