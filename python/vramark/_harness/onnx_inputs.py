"""Makes up inputs for an ONNX model. Every guess is put into words."""

import contextlib
import itertools
import math
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .onnx_roles import Role
from .onnx_shapes import Shapes
from .problem import Problem

SAMPLE_RATE = 16_000
#: The most values in an input that steers a model, and is not its data.
MAX_CONTROL = 4
#: An input with such a name is one too if it has a value for each of the batch.
CONTROL_NAME = re.compile("^(num|max|min|top)_|steps|speed|scale")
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


class Style(NamedTuple):
    """One way to make up the values that could be anything."""

    #: Whether lengths and positions are made to agree with the shapes.
    agrees: bool
    #: Whether every sequence of whole numbers is taken for tokens, and not only one that is named so.
    random_sequences: bool
    floats: str
    whole_numbers: str


class Candidate(NamedTuple):
    shapes: Shapes
    feeds: dict[str, Any]
    #: As the `bench` record has them.
    inputs: list[dict[str, Any]]
    decisive_guesses: list[dict[str, str]]

    def describe(self) -> str:
        return "; ".join(
            f"{each['name']} {each['type']}[{_spell(each['shape'])}] {each['values']}" for each in self.inputs
        )


class Values(NamedTuple):
    array: Any
    words: str
    #: Nothing says what they should be.
    are_arbitrary: bool = False


def _spell(shape: list[int]) -> str:
    return "x".join(map(str, shape))


def candidates(nodes: list[Any], job: dict[str, Any]) -> Iterator[Candidate]:
    """Different sets of feeds, the likeliest first."""
    given = _load(job["inputs"])
    seen = []
    either = (True, False)
    for shapes in _readings(nodes, job, given):
        inputs = Inputs(nodes, given, shapes)
        for agrees, floats, whole, sequences in itertools.product(either, ("random", "ones"), WHOLE_NUMBERS, either):
            candidate = inputs.candidate(Style(agrees, sequences, floats, whole))
            if candidate.inputs not in seen:
                seen.append(candidate.inputs)
                yield candidate


def _readings(nodes: list[Any], job: dict[str, Any], given: dict[str, Any]) -> Iterator[Shapes]:
    shapes = dict(job["shapes"]) | {name: list(array.shape) for name, array in given.items()}
    names = [node.name for node in nodes]
    if wrong := [name for name in shapes if name not in names]:
        raise Problem("bad_model", f"it has no input named {wrong[0]}; it has {', '.join(names) or 'none'}")
    dims = {name: size for name, size in job["values"].items() if name != "threads"}
    usual = Shapes(nodes, shapes, dims, job["batch"])
    yield usual
    with contextlib.suppress(Problem):
        time_first = Shapes(nodes, shapes, dims, job["batch"], time_first=True)
        if time_first.of != usual.of:
            yield time_first


class Inputs:
    """Makes the values for one set of shapes."""

    def __init__(self, nodes: list[Any], given: dict[str, Any], shapes: Shapes) -> None:
        self._nodes = nodes
        self._given = given
        self.shapes = shapes

    def candidate(self, style: Style) -> Candidate:
        candidate = Candidate(self.shapes, {}, [], self._guessed_images())
        for node in self._nodes:
            array, words, are_arbitrary = self._make(node, style)
            candidate.feeds[node.name] = [array, array] if "seq(" in node.type else array
            described = {"name": node.name, "type": element_type(node), "shape": list(array.shape), "values": words}
            if node.name in self._given and array.dtype != object:
                # A copy of the bytes would count towards the host's peak.
                described["checksum"] = zlib.crc32(np.ascontiguousarray(array).data)
            candidate.inputs.append(described)
            if are_arbitrary and (self._is_control(node) or _is_length(node)):
                what = f"{node.name} = {array.ravel()[:MAX_CONTROL].tolist()}"
                candidate.decisive_guesses.append({"what": what, "flag": "--inputs FILE.npz"})
        return candidate

    def _guessed_images(self) -> list[dict[str, str]]:
        guesses = []
        for axis in self.shapes.guesses():
            if axis.role is Role.IMAGE_SIDE:
                whole = f"--shape {axis.input}={_spell(self.shapes.of[axis.input])}"
                flag = f"--dim {axis.name}={axis.size}" if axis.is_named else whole
                guesses.append({"what": f"{axis.name} = {axis.size}", "flag": flag})
        return guesses

    def _is_control(self, node: Any) -> bool:
        """A few fixed values beside the data, such as a speed, a scale or a number of steps."""
        shape = self.shapes.of[node.name]
        if CONTROL_NAME.search(node.name.lower()) and math.prod(shape) <= self.shapes.batch:
            return True
        is_few = len(shape) <= 1 and node.shape == shape and math.prod(shape) <= MAX_CONTROL
        return is_few and (len(self._nodes) > 1 or math.prod(shape) == 1 or "int" in node.type)

    def _make(self, node: Any, style: Style) -> Values:
        kind = element_type(node)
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
            return Values(given.astype(dtype, copy=False), "as given")
        if kind == "string":
            values = Values("text", '"text"')
        elif "mask" in node.name.lower() or kind in PACKED:
            values = Values(1, "ones")
        elif kind == "bool":
            values = self._truth(node, style)
        elif dtype.kind == "f":
            values = self._floats(node, style)
        else:
            values = self._whole_numbers(node, dtype, style)
        array = np.broadcast_to(np.asarray(values.array).astype(dtype), self.shapes.of[node.name]).copy()
        return values._replace(array=array)

    def _truth(self, node: Any, style: Style) -> Values:
        is_about_cache = "cache" in node.name.lower()
        truth = self.shapes.past() > 0 if is_about_cache else style.whole_numbers != "zeros"
        return Values(truth, str(truth).lower(), are_arbitrary=not is_about_cache)

    def _floats(self, node: Any, style: Style) -> Values:
        # A scale of one changes nothing, and a length as a float is a share of the whole.
        if style.floats == "ones" or (style.agrees and (self._is_control(node) or _is_length(node))):
            return Values(1, "ones", are_arbitrary=True)
        array = np.random.default_rng(0).random(self.shapes.of[node.name], dtype="float32")
        return Values(array, "random", are_arbitrary=True)

    def _whole_numbers(self, node: Any, dtype: Any, style: Style) -> Values:
        name = node.name.lower()
        shape = self.shapes.of[node.name]
        if re.search("type_id|segment", name):
            return Values(0, "zeros")
        if style.agrees and _is_length(node) and (length := self.shapes.length_for(name)) is not None:
            return Values(length, "lengths")
        if style.agrees and "position" in name and shape:
            return Values(self.shapes.past() + np.arange(shape[-1]), "positions")
        if style.agrees and re.fullmatch("sr|sampl(e|ing)_rate", name):
            return Values(SAMPLE_RATE, str(SAMPLE_RATE), are_arbitrary=True)
        is_data = re.search("_ids|token", name) or (dtype.itemsize == 1 and len(shape) > 2)
        is_sequence = style.random_sequences and self.shapes.is_sequence(node)
        if style.whole_numbers == "ones" and (is_data or is_sequence):
            return Values(np.random.default_rng(0).integers(1, 100, shape), "random, below 100", are_arbitrary=True)
        pattern = WHOLE_NUMBERS[style.whole_numbers](math.prod(shape), next(iter(self.shapes.of.values())))
        return Values(np.resize(np.array(pattern, "int64"), shape), style.whole_numbers, are_arbitrary=True)


def _is_length(node: Any) -> bool:
    """Not a limit on the output, such as `max_length`."""
    name = node.name.lower()
    return (
        len(node.shape) <= 2 and bool(re.search("(^|_|seq)len(gth)?s?$", name)) and not re.search("max|min|out", name)
    )


def _load(path: str | None) -> dict[str, Any]:
    if path is None:
        return {}
    try:
        with np.load(path, allow_pickle=False) as file:
            return {name: file[name] for name in file.files}
    except Exception:
        remedy = "save them with numpy.savez(FILE, NAME=array)"
        raise Problem("bad_model", f"--inputs {path} is not an .npz file of plain arrays; {remedy}") from None
