"""Finds the nodes that ONNX Runtime runs on the CPU although CUDA was asked for, from a profile of the first call."""

import collections
import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

CPU = "CPUExecutionProvider"
#: The most values in a shape or a scale, and in a table of whole numbers such as a padding.
MAX_VECTOR = 16
MAX_WHOLE_NUMBERS = 64


def start_profile(options: Any) -> None:
    options.enable_profiling = True
    # The command removes the folder that it has unpacked this package into.
    options.profile_file_prefix = str(Path(__file__).parent / "profile")


def end_profile(session: Any) -> dict[str, int]:
    """No later call is profiled."""
    path = Path(session.end_profiling())
    with path.open(encoding="utf-8", errors="replace") as lines:
        found = cpu_nodes(lines)
    path.unlink()
    return found


def cpu_nodes(lines: Iterable[str]) -> dict[str, int]:
    """How many there are of each kind. A profile has an event on each line, and a node in a loop has many."""
    kinds = {}
    for line in lines:
        if CPU not in line:
            continue
        # Names are written as they are, so one with a quote in it would make the whole line unreadable.
        node = json.loads(line[line.rindex('"args"') :].partition(":")[2].rstrip().rstrip(",")[:-1], strict=False)
        if node.get("provider") == CPU and not _works_on_shapes(node):
            name = line.partition('"name"')[2].partition('"args"')[0]
            kinds[name, node.get("node_index")] = node["op_name"]
    return dict(collections.Counter(kinds.values()))


def _works_on_shapes(node: dict[str, Any]) -> bool:
    """ONNX Runtime always keeps such nodes on the CPU, since they are faster there."""
    tensors = [*node.get("input_type_shape", []), *node.get("output_type_shape", [])]
    return all(_is_like_a_shape(kind, shape) for tensor in tensors for kind, shape in tensor.items())


def _is_like_a_shape(kind: str, shape: list[int]) -> bool:
    count = math.prod(shape)
    return count <= MAX_WHOLE_NUMBERS if kind == "int64" else len(shape) <= 1 and count <= MAX_VECTOR
