"""What `--lines` costs a training loop of small tensors, on the simulated runtime."""

import contextlib
from collections.abc import Iterator

import psutil

from simdriver import MiB

from .tools import VRAMARK, Line, machine
from .turns import PYTHON, Loop, ratios_to_first

STEPS_A_TURN = 20
#: With an argument, PyTorch records its own history, with those stacks.
TRAINING = f"""
import sys, time, torch
from torch import nn
if sys.argv[1:]:
    torch.cuda.memory._record_memory_history(stacks=sys.argv[1], max_entries=100_000)
model = nn.Sequential(*(nn.Sequential(nn.Linear(32, 32), nn.LayerNorm(32), nn.ReLU()) for _ in range(6))).cuda()
optimizer = torch.optim.Adam(model.parameters())
def step():
    x = torch.randn(8, 32, device="cuda")
    nn.functional.mse_loss(model(x), x).backward()
    optimizer.step()
    optimizer.zero_grad()
for _ in sys.stdin:
    began = time.perf_counter()
    for _ in range({STEPS_A_TURN}): step()
    torch.cuda.synchronize()
    print(time.perf_counter() - began, flush=True)
"""
PLAIN = [PYTHON, "-c", TRAINING]
WITH_LINES = [VRAMARK, "run", "--lines", "--", *PLAIN]


def speed() -> Iterator[Line]:
    commands = {
        "plain": PLAIN,
        "trace": [VRAMARK, "run", "--trace", "--", *PLAIN],
        "lines": WITH_LINES,
        "history": [*PLAIN, "all"],
        "python history": [*PLAIN, "python"],
    }
    ratios = ratios_to_first(commands, starts=5, turns=80)
    slowdown = {name: ratio - 1 for name, ratio in ratios.items()}
    beside_trace = ratios["lines"] / ratios["trace"] - 1
    yield Line("beside --trace", f"{beside_trace:.1%} slower", beside_trace <= 0.15)
    figure = f"{slowdown['lines']:.1%} slower, and _record_memory_history {slowdown['history']:.1%}"
    yield Line("beside the plain loop", figure, slowdown["lines"] <= slowdown["history"] / 2)
    yield Line("_record_memory_history with Python's stacks alone", f"{slowdown['python history']:.1%} slower")


def memory() -> Iterator[Line]:
    """`--trace` is the floor, since vramark keeps a run's records until there are enough to thin."""
    growth = {}
    for flag in "--trace", "--lines":
        command = [VRAMARK, "run", flag, "--", *PLAIN]
        with machine(runtime=True) as driver, contextlib.closing(Loop(command, driver.env)) as loop:
            vramark = psutil.Process(loop.process.pid)
            resident = []
            for turns in 100, 900:
                for _ in range(turns):
                    loop.seconds()
                resident.append(sum(each.memory_info().rss for each in [vramark, *vramark.children()]))
        growth[flag] = (resident[1] - resident[0]) / MiB
    what = f"the memory of vramark and the program, from step {100 * STEPS_A_TURN} to step {1000 * STEPS_A_TURN}"
    figure = f"{growth['--lines']:+.1f} MiB, and {growth['--trace']:+.1f} MiB under --trace"
    yield Line(what, figure, growth["--lines"] <= growth["--trace"] + 2)


def run() -> Iterator[Line]:
    yield from speed()
    yield from memory()
