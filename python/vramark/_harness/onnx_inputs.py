"""Makes up inputs for an ONNX model. Every guess is put into words."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .problem import Problem

#: The guesses for open dimensions.
SEQUENCE = 128
IMAGE_SIDE = 224
AUDIO_SAMPLES = 16_000
DTYPES = {"float": "float32", "double": "float64", "string": "object"}
#: Types that NumPy lacks: their number in ONNX, and what stands in for their bits.
PACKED = {
    "bfloat16": (16, "uint16"),
    "float8e4m3fn": (17, "uint8"),
    "float8e4m3fnuz": (18, "uint8"),
    "float8e5m2": (19, "uint8"),
    "float8e5m2fnuz": (20, "uint8"),
    "uint4": (21, "uint8"),
    "int4": (22, "uint8"),
    "float4e2m1": (23, "uint8"),
    "float8e8m0": (24, "uint8"),
    "uint2": (25, "uint8"),
    "int2": (26, "uint8"),
}
#: Whole numbers are often shapes, axes or indexes, for which no one value suits every model. These are tried in turn.
#: Each makes a pattern to repeat, from the count of values that are needed and the first input's shape.
WHOLE_NUMBERS: dict[str, Callable[[int, list[int]], Sequence[int]]] = {
    "ones": lambda count, first: [1],
    "zeros": lambda count, first: [0],
    "a count from 0": lambda count, first: range(count),
    "the first input's shape": lambda count, first: first[-count:] or [1],
    "twos": lambda count, first: [2],
    "a flattening shape": lambda count, first: [-1] + [1] * min(count, 16),
}


def element_type(node: Any) -> str:
    found = re.search(r"tensor\((\w+)\)", node.type)
    if found is None or "map(" in node.type:
        raise Problem("bad_model", f"input {node.name} is a {node.type}, which cannot be made up; use FILE.py:FUNCTION")
    return found[1]


def _guess_dimension(name: str, axis: int, shape: list[Any], batch: int) -> int:
    if "batch" in name or (axis == 0 and not re.search("seq|len|time", name)):
        return batch
    if name.startswith("past") and "+" not in name:
        return 0
    if "channel" in name or (len(shape) == 4 and axis == 1 and shape[3] != 3 and not re.search("seq|len|head", name)):
        return 3
    if re.search("height|width", name) or (len(shape) == 4 and not re.search("seq|len", name)):
        return IMAGE_SIDE
    return AUDIO_SAMPLES if "sample" in name else SEQUENCE


class Inputs:
    def __init__(self, nodes: list[Any], job: dict[str, Any]) -> None:
        self._nodes = nodes
        self._given = _load(job["inputs"])
        self.guesses: list[str] = []
        self._sizes: dict[str, int] = dict(job["dims"])
        shapes = dict(job["shapes"])
        batch = job["batch"]
        names = [node.name for node in nodes]
        symbols = sorted({size for node in nodes for size in node.shape if isinstance(size, str)})
        for what, given, known in [("input", [*shapes, *self._given], names), ("dimension", self._sizes, symbols)]:
            if wrong := [name for name in given if name not in known]:
                raise Problem("bad_model", f"it has no {what} named {wrong[0]}; it has {', '.join(known) or 'none'}")

        shapes |= {name: list(array.shape) for name, array in self._given.items()}
        for node in nodes:
            sizes = zip(node.shape, shapes.get(node.name, ()), strict=False)
            self._sizes = {symbol: size for symbol, size in sizes if isinstance(symbol, str)} | self._sizes
        self._shapes = {n.name: shapes[n.name] if n.name in shapes else self._guess_shape(n, batch or 1) for n in nodes}
        self.batch = self._find_batch(batch)

    def _guess_shape(self, node: Any, batch: int) -> list[int]:
        shape = []
        for axis, size in enumerate(node.shape):
            if not isinstance(size, int) or size < 0:
                name = size if isinstance(size, str) and size else f"axis {axis} of {node.name}"
                if name not in self._sizes:
                    self._sizes[name] = _guess_dimension(size.lower() if name is size else "", axis, node.shape, batch)
                    self.guesses.append(f"{name} = {self._sizes[name]}")
                size = self._sizes[name]
            shape.append(size)
        return shape

    def _find_batch(self, asked: int | None) -> int:
        """The size of a dimension named as the batch; else the first input's first, if that is open or is of images."""
        sizes = [pair for node in self._nodes for pair in zip(node.shape, self._shapes[node.name], strict=False)]
        found = next((size for symbol, size in sizes if "batch" in str(symbol).lower()), None)
        shape = next(iter(self._shapes.values()), [])
        if found is None and shape:
            symbol = (self._nodes[0].shape or [None])[0]
            is_open = not isinstance(symbol, int) and not re.search("seq|len|time", str(symbol).lower())
            found = shape[0] if is_open or (isinstance(symbol, int) and (len(shape) > 3 or shape[0] == asked)) else None
        if asked not in (None, found or 1):
            remedy = "leave --batch out, or use a model and inputs whose first dimension is open"
            raise Problem("bad_input", f"its inputs fix the batch at {found or 1}; {remedy}")
        return max(found or 1, 1)

    def candidates(self) -> Iterator[tuple[dict[str, Any], list[str]]]:
        """Different sets of feeds, the likeliest first, each with its description."""
        seen = []
        for floats, whole in itertools.product(("random", "ones"), WHOLE_NUMBERS):
            feeds, words = {}, []
            for node in self._nodes:
                array, how = self._make(node, floats, whole)
                feeds[node.name] = [array, array] if "seq(" in node.type else array
                words.append(f"{node.name} {element_type(node)}[{'x'.join(map(str, array.shape))}] {how}")
            if words not in seen:
                seen.append(words)
                yield feeds, words

    def _make(self, node: Any, floats: str, whole: str) -> tuple[Any, str]:
        kind = element_type(node)
        shape = self._shapes[node.name]
        name = node.name.lower()
        try:
            dtype = np.dtype(PACKED[kind][1] if kind in PACKED else DTYPES.get(kind, kind))
        except TypeError:
            raise Problem(
                "bad_model", f"input {node.name} has type {kind}, which NumPy lacks; use FILE.py:FUNCTION"
            ) from None
        if node.name in self._given:
            given = self._given[node.name]
            if given.dtype.kind == "f" and dtype.kind != "f":
                raise Problem(
                    "bad_model", f"--inputs has {given.dtype} for {node.name}, which takes {kind}; save it as that"
                )
            return given.astype(dtype, copy=False), "as given"
        chance = np.random.default_rng(0)
        values: Any
        if kind == "string":
            values, how = "text", '"text"'
        elif "mask" in name or kind in PACKED:
            values, how = 1, "ones"
        elif kind == "bool":
            values, how = (False, "false") if "cache" in name or whole == "zeros" else (True, "true")
        elif dtype.kind == "f":
            values, how = (chance.random(shape, dtype="float32"), "random") if floats == "random" else (1, "ones")
        elif re.search("type_id|segment", name):
            values, how = 0, "zeros"
        elif "position" in name and shape and whole == "ones":
            values, how = np.arange(shape[-1]), "positions"
        elif whole == "ones" and (re.search("_ids|token", name) or (dtype.itemsize == 1 and len(shape) > 2)):
            values, how = chance.integers(1, 100, shape), "random, below 100"
        else:
            pattern = WHOLE_NUMBERS[whole](int(np.prod(shape)), next(iter(self._shapes.values())))
            values, how = np.resize(np.array(pattern, "int64"), shape), whole
        return np.broadcast_to(np.asarray(values).astype(dtype), shape).copy(), how


def _load(path: str | None) -> dict[str, Any]:
    if path is None:
        return {}
    try:
        with np.load(path, allow_pickle=False) as file:
            return {name: file[name] for name in file.files}
    except Exception:
        remedy = "save them with numpy.savez(FILE, NAME=array)"
        raise Problem("bad_model", f"--inputs {path} is not an .npz file of plain arrays; {remedy}") from None
