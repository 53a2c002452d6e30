"""How often the leak finding is wrong, on seeded shapes whose truth is known."""

import subprocess
from collections.abc import Iterator

from .tools import Line
from .week import test_program

EVIDENCE = "by the floor alone, with spikes, with utilisation, with phases"
MISTAKES = {"missed": "leaks that were missed", "false": "false alarms"}


def shares(counts: list[int], shapes: int) -> str:
    return ", ".join(f"{count / shapes:.1%}" for count in counts)


def run() -> Iterator[Line]:
    output = subprocess.check_output([test_program("leak_shapes"), "rates", "--ignored", "--nocapture"], text=True)
    families: dict[str, list[list[int]]] = {mistake: [] for mistake in MISTAKES}
    shapes = 0
    for line in output.splitlines():
        match line.partition(":")[0].split():
            case ["shapes", mistake, each, floor, spikes, busy, phases, *name]:
                shapes = int(each)
                counts = [int(count) for count in (floor, spikes, busy, phases)]
                families[mistake].append(counts)
                yield Line(f"{MISTAKES[mistake]}, {' '.join(name)}", shares(counts, shapes))
    for mistake, rows in families.items():
        totals = [sum(column) for column in zip(*rows, strict=True)]
        yield Line(f"all {MISTAKES[mistake]}, {EVIDENCE}", shares(totals, shapes * len(rows)))
