"""What an open axis of an ONNX model's input stands for: by its name where that tells, and else by its place."""

import enum
import re
from typing import Any

#: What exporters call an axis that has no name of its own.
UNNAMED = re.compile(r"unk__\d+|p2o\.Dynamic.*|Dynamic.*|.*_dynamic_axes_\d+|None|\?|-1")
#: The inputs that carry a recurrent layer's state, like `state`, `h0` and `c_in`. A transformer's hidden states do not.
STATE = re.compile(r"^(?!.*hidden_states).*(state|hidden|cell)|^(initial_)?[hc]_?(\d|n|in)?$")
RGB = 3


class Role(enum.Enum):
    BATCH = enum.auto()
    SEQUENCE = enum.auto()
    #: The length of a decoder's cache, and that with the new tokens.
    PAST = enum.auto()
    TOTAL = enum.auto()
    CHANNELS = enum.auto()
    IMAGE_SIDE = enum.auto()
    SAMPLES = enum.auto()


#: The first pattern that is found in an axis's name gives its role.
BY_NAME = {
    "batch|^(b|bs|bsz)$": Role.BATCH,
    r"past.*\+|\+.*past|^total.*(seq|len)": Role.TOTAL,
    "^past(?!.*encoder)": Role.PAST,
    "seq|len|time|^t$": Role.SEQUENCE,
    "height|width": Role.IMAGE_SIDE,
    "channel": Role.CHANNELS,
}


def is_open(size: object) -> bool:
    return not isinstance(size, int) or size < 0


def symbol(size: object) -> str:
    """An axis's own name in lower case, or nothing."""
    return size.lower() if isinstance(size, str) and not UNNAMED.fullmatch(size) else ""


def role_by_name(node: Any, position: int) -> Role | None:
    names = [symbol(size) for size in node.shape]
    name = names[position]
    if name in ("h", "w") and {"h", "w"} <= set(names):
        return Role.IMAGE_SIDE
    # A table's rows are called samples too, as in [n_samples, 4].
    if "sample" in name and (position > 0 or len(names) == 1):
        return Role.SAMPLES
    return next((role for pattern, role in BY_NAME.items() if re.search(pattern, name)), None)


def role(node: Any, position: int, first_input: Any, *, time_first: bool) -> Role:
    """With `time_first`, an input like [?, ?, 16] is read as a recurrent layer takes it, with the batch second."""
    if named := role_by_name(node, position):
        return named
    if position == _place_of_batch(node, first_input, time_first):
        return Role.BATCH
    return _role_by_place(node, position)


def _place_of_batch(node: Any, first_input: Any, time_first: bool) -> int | None:
    shape = node.shape
    if Role.BATCH in [role_by_name(node, position) for position in range(len(shape))] or _is_lone_signal(node):
        return None
    # Such as [time, ?, 16], or a state of two layers, [2, ?, 128].
    may_be_second = len(shape) >= 3 and is_open(shape[1]) and not is_open(shape[2])
    if is_open(shape[0]):
        starts_with_time = time_first or role_by_name(node, 0) is Role.SEQUENCE
        return 1 if may_be_second and starts_with_time else 0
    if not may_be_second or node is first_input:
        return None
    # Where the data's batch is open, a fixed first axis is not the batch.
    counts_layers = shape[0] > 1 and not symbol(shape[1]) and bool(first_input.shape) and is_open(first_input.shape[0])
    return 1 if counts_layers or STATE.search(node.name.lower()) else None


def _is_lone_signal(node: Any) -> bool:
    """One image or one sound, without a batch: [?, ?, 3] or [?]."""
    name = node.name.lower()
    if len(node.shape) == 1:
        return bool(re.search("wav|audio", name)) and "len" not in name
    return len(node.shape) == 3 and node.shape[2] == RGB and bool(re.search("image|img", name))


def _role_by_place(node: Any, position: int) -> Role:
    name = node.name.lower()
    shape = node.shape
    if len(shape) >= 4 and re.match("past(?!.*encoder)", name):
        return Role.PAST
    if re.search("attention|attn|past", name):
        return Role.SEQUENCE
    if len(shape) == 4:
        # Images are [N, C, H, W], unless they end with their colours.
        has_channels_here = position == 1 and shape[3] != RGB and "head" not in symbol(shape[1])
        return Role.CHANNELS if has_channels_here else Role.IMAGE_SIDE
    if len(shape) == 3 and (_is_lone_signal(node) or (shape[0] == RGB and is_open(shape[1]) and is_open(shape[2]))):
        return Role.IMAGE_SIDE
    return Role.SAMPLES if _is_lone_signal(node) else Role.SEQUENCE
