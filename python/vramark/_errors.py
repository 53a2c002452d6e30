"""All that vramark raises derives from `Error`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._encoding import printable

if TYPE_CHECKING:
    from ._summary import Summary


class _Printable(Exception):
    """A message can have a name, a path or a unit that is not in the code page of standard output."""

    def __str__(self) -> str:
        return printable(super().__str__())

    def __repr__(self) -> str:
        return printable(super().__repr__())


class Error(_Printable):
    """The base of vramark's exceptions."""

    __module__ = "vramark"


class UsageError(Error, ValueError):
    """An argument is wrong, or a call came at the wrong time."""

    __module__ = "vramark"


class WriteError(Error, OSError):
    """A file could not be written."""

    __module__ = "vramark"


class NotEnoughMemory(Error):
    """No GPU has as much free memory as was asked for."""

    __module__ = "vramark"


class BudgetExceeded(Error):
    """The program held more GPU memory than its budget."""

    __module__ = "vramark"

    def __init__(self, message: str, measurement: Summary | None = None) -> None:
        super().__init__(message)
        self.measurement = measurement


class BudgetWarning(_Printable, UserWarning):
    """A budget could not be judged."""

    __module__ = "vramark"
