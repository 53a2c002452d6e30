"""Sizes for the open axes of an ONNX model's inputs, which agree with each other and with what the user gave."""

import dataclasses
import re
from collections.abc import Iterator
from typing import Any

from .onnx_roles import Role, is_open, role, role_by_name, symbol
from .problem import Problem

GUESSES = {Role.SEQUENCE: 128, Role.PAST: 0, Role.CHANNELS: 3, Role.IMAGE_SIDE: 224, Role.SAMPLES: 16_000}


@dataclasses.dataclass
class Axis:
    """An open one. All the inputs that use its name share it."""

    name: str
    is_named: bool
    #: Its name tells its role, which is otherwise a guess by its place.
    is_role_known: bool
    role: Role
    #: The first input that has it.
    input: str
    size: int | None = None
    is_guess: bool = False


def _axis_name(node: Any, position: int) -> str:
    size = node.shape[position]
    return size if isinstance(size, str) and size else f"axis {position} of {node.name}"


class Shapes:
    def __init__(
        self,
        nodes: list[Any],
        given: dict[str, list[int]],
        dims: dict[str, int],
        batch: int | None,
        *,
        time_first: bool = False,
    ) -> None:
        """`given` has the shapes of whole inputs, and `dims` the sizes of named axes."""
        self._nodes = nodes
        self._axes: dict[str, Axis] = {}
        for node in nodes:
            for position in _open_positions(node):
                self._add_axis(node, position, role(node, position, nodes[0], time_first=time_first))
        self._find_mask_over_cache()
        self._take_given(given, dims)
        self._size_batch(batch)
        self._size_sequences()
        self.of = {node.name: given[node.name] if node.name in given else self._shape(node) for node in nodes}
        self.batch = self._find_batch(batch)

    def _add_axis(self, node: Any, position: int, found: Role) -> None:
        name = _axis_name(node, position)
        is_named = bool(symbol(node.shape[position]))
        axis = self._axes.setdefault(
            name, Axis(name, is_named, role_by_name(node, position) is not None, found, node.name)
        )
        # A name that one input shows to be the batch is that in all of them.
        if found is Role.BATCH and position == 0 and len(node.shape) > 1:
            axis.role = found

    def _axes_of(self, node: Any) -> list[Axis]:
        return [self._axes[_axis_name(node, position)] for position in _open_positions(node)]

    def _with_role(self, wanted: Role) -> list[Axis]:
        return [axis for axis in self._axes.values() if axis.role is wanted]

    def _find_mask_over_cache(self) -> None:
        """A decoder's mask covers its cache and its new tokens, whatever the mask's last axis is called."""
        if not self._with_role(Role.PAST):
            return
        for mask in self._nodes:
            if re.fullmatch("(decoder_)?(attention_|attn_)?mask", mask.name) and mask.shape and is_open(mask.shape[-1]):
                last = self._axes_of(mask)[-1]
                is_shared = any(last in self._axes_of(node) for node in self._nodes if node is not mask)
                if last.role is Role.SEQUENCE and not is_shared:
                    last.role = Role.TOTAL

    def _take_given(self, given: dict[str, list[int]], dims: dict[str, int]) -> None:
        for name, size in dims.items():
            if name not in self._axes:
                known = sorted({size for node in self._nodes for size in node.shape if isinstance(size, str)})
                raise Problem("bad_model", f"it has no dimension named {name}; it has {', '.join(known) or 'none'}")
            self._axes[name].size = size
        for node in self._nodes:
            for position in _open_positions(node):
                if position < len(given.get(node.name, [])):
                    axis = self._axes[_axis_name(node, position)]
                    size = given[node.name][position]
                    if dims.get(axis.name, size) != size:
                        problem = f"{node.name} was given with {axis.name} = {size}, and --dim says {dims[axis.name]}"
                        raise Problem("bad_input", f"{problem}; leave one of them out")
                    axis.size = size

    def _known(self, wanted: Role) -> int | None:
        return next((axis.size for axis in self._with_role(wanted) if axis.size is not None), None)

    def _size_batch(self, asked: int | None) -> None:
        given = self._known(Role.BATCH) or asked
        for axis in self._with_role(Role.BATCH):
            if axis.size is None:
                axis.size = given or 1
                axis.is_guess = given is None and not axis.is_role_known

    def _size_sequences(self) -> None:
        """The total is the past and the new tokens, so any two of these give the third."""
        total, past, tokens = self._known(Role.TOTAL), self._known(Role.PAST), self._tokens()
        if total is not None and tokens is not None and tokens.size is None:
            tokens.size = max(total - (past or 0), 1)
            tokens.is_guess = past is None and bool(self._with_role(Role.PAST))
        if total is not None and past is None:
            for axis in self._with_role(Role.PAST):
                axis.size = max(total - self.new_tokens(), 0)
        for axis in self._axes.values():
            if axis.size is None and axis.role is not Role.TOTAL:
                # An axis without a name follows the first of its kind.
                follows = not axis.is_named and axis.role in (Role.SEQUENCE, Role.PAST)
                axis.size = self._known(axis.role) if follows else None
                if axis.size is None:
                    axis.size = GUESSES[axis.role]
                    axis.is_guess = True
        for axis in self._with_role(Role.TOTAL):
            if axis.size is None:
                axis.size = self.past() + self.new_tokens()

    def _token_input(self) -> Any:
        named = (node for node in self._nodes if re.search("input_ids|inputs_embeds|tokens$", node.name))
        return next(named, self._nodes[0] if self._nodes else None)

    def _tokens(self) -> Axis | None:
        """The axis of a decoder's new tokens, if that is open."""
        node = self._token_input()
        return next((axis for axis in self._axes_of(node) if axis.role is Role.SEQUENCE), None) if node else None

    def new_tokens(self) -> int:
        if tokens := self._tokens():
            return tokens.size or 0
        shape = self._token_input().shape
        return shape[1] if len(shape) > 1 and not is_open(shape[1]) else 1

    def past(self) -> int:
        return self._known(Role.PAST) or 0

    def _shape(self, node: Any) -> list[int]:
        shape = list(node.shape)
        for position in _open_positions(node):
            shape[position] = self._axes[_axis_name(node, position)].size
        return shape

    def _find_batch(self, asked: int | None) -> int:
        """The size of an axis named as the batch; else the first input's, if that is open or is of images."""
        found = next((axis.size for axis in self._axes.values() if "batch" in axis.name.lower()), None)
        if found is None and self._nodes and (shape := self.of[self._nodes[0].name]):
            first = self._nodes[0]
            found = next((axis.size for axis in self._axes_of(first) if axis.role is Role.BATCH), None)
            is_fixed = bool(first.shape) and not is_open(first.shape[0])
            if found is None and (not first.shape or (is_fixed and (len(shape) > 3 or shape[0] == asked))):
                found = shape[0]
        if asked not in (None, found or 1):
            remedy = "leave --batch out, or keep the batch open in the model and in --dim, --shape and --inputs"
            raise Problem("bad_input", f"its inputs fix the batch at {found or 1}; {remedy}")
        return max(found or 1, 1)

    def guesses(self) -> list[Axis]:
        return [axis for axis in self._axes.values() if axis.is_guess]

    def is_sequence(self, node: Any) -> bool:
        return any(axis.role is Role.SEQUENCE for axis in self._axes_of(node))

    def length_for(self, name: str) -> int | None:
        """What an input such as `input_lengths` must say: the length of the sequence that it describes."""
        if "past" in name:
            return self.past()
        if "total" in name:
            return self.past() + self.new_tokens()
        stem = re.sub("_?(seq(uence)?_?)?len(gth)?s?$", "", name)
        sequences = [node for node in self._nodes if len(self.of[node.name]) > 1]
        if not sequences:
            return None
        namesakes = [node for node in sequences if stem and node.name.lower().startswith(stem)]
        node = min(namesakes, key=lambda node: len(node.name), default=sequences[0])
        open_sizes = [axis.size for axis in self._axes_of(node) if axis.role is not Role.BATCH]
        return open_sizes[0] if open_sizes else self.of[node.name][1]


def _open_positions(node: Any) -> Iterator[int]:
    return (position for position, size in enumerate(node.shape) if is_open(size))
