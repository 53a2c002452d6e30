"""How much slower a launch-bound PyTorch loop is when it is measured, on the simulated runtime."""

from collections.abc import Iterator

from .tools import VRAMARK, Line
from .turns import PYTHON, ratios_to_first

#: A turn is some 30 ms of launches.
LOOP = """
import sys, time, torch
small = torch.ones(1, device="cuda")
for _ in sys.stdin:
    began = time.perf_counter()
    for _ in range(5000): small.add_(1)
    torch.cuda.synchronize()
    print(time.perf_counter() - began, flush=True)
"""
WRAPPERS = {"plain": [], "run": [VRAMARK, "run", "--"], "--trace": [VRAMARK, "run", "--trace", "--"]}


def run() -> Iterator[Line]:
    commands = {name: [*wrapper, PYTHON, "-c", LOOP] for name, wrapper in WRAPPERS.items()}
    ratios = ratios_to_first(commands, starts=7, turns=150)
    for name in "run", "--trace":
        ratio = ratios[name]
        yield Line(f"a launch-bound PyTorch loop under {name}", f"{ratio:.3f} times the plain loop", ratio <= 1.02)
