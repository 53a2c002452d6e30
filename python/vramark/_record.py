"""Typed, read-only views of JSON objects. Attributes bear the JSON's names."""

import copy
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar

from ._encoding import printable


class Record:
    #: The class of the objects under each key that holds any.
    _parts: ClassVar[dict[str, type["Record"]]] = {}

    def __init__(self, data: dict[str, Any]) -> None:
        self._stored = data

    def _data(self) -> dict[str, Any]:
        return self._stored

    def to_dict(self) -> dict[str, Any]:
        """The same as plain data, ready for JSON."""
        return copy.deepcopy(self._data())

    # Hidden from type checkers, so that they catch a misspelt attribute.
    if not TYPE_CHECKING:

        def __getattr__(self, key: str) -> Any:
            if key.startswith("_") or key not in self._keys():
                raise AttributeError(f"{type(self).__name__} has no attribute {key!r}")
            value = self._data()[key]
            part = self._parts.get(key)
            if part is None or value is None:
                return value
            return [part(item) for item in value] if isinstance(value, list) else part(value)

    def _keys(self) -> Iterable[str]:
        return self._data()

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self._keys()})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and type(other) is type(self) and self._data() == other._data()

    def __repr__(self) -> str:
        fields = ", ".join([f"{key}={getattr(self, key)!r}" for key in self._data()])
        return printable(f"{type(self).__name__}({fields})")
